"""Expected failures. Each is shown as a message, never as a traceback."""

import re

_URL_SECRETS = re.compile(r"(?<=://)[^/\s@:]*:[^/\s]*@|(?<=https://)[^/\s@]+@|\?[^\s'\")]*=[^\s'\")]*")


class LakehouseError(Exception):
    """Something the user can act on; the message says what."""


class Refusal(LakehouseError):
    """Bad data or settings: trying again cannot help."""


class Unavailable(LakehouseError):
    """A source or service cannot be reached now: trying again may help."""


def redact(text: str) -> str:
    """Drop the passwords and query strings of URLs, which is where their secrets are."""
    return _URL_SECRETS.sub("", text)


def describe(error: BaseException) -> str:
    """One failure as a user should read it."""
    if isinstance(error, LakehouseError):
        return str(error)
    return redact(f"{type(error).__name__}: {error}".strip())[:2000]

"""Expected failures. Each is shown as a message, never as a traceback."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{0,30}://"
# A URL runs to the next space: a signature may hold any quote or bracket.
_URL_IN_TEXT = re.compile(rf"{_SCHEME}(?:(?!{_SCHEME})[^\s?#])*(?:[?#]\S*)?")
# HTTP clients also quote a request without its host.
_QUERY_IN_TEXT = re.compile(r"(?<=url: )(/[^\s?]*)\?\S+|\?[^\s=?]*=\S*")
# Azure writes the container where other schemes have the user.
_CONTAINER_SCHEMES = {"abfs", "abfss", "adl", "az", "azure", "wasb", "wasbs"}


class LakehouseError(Exception):
    """Something the user can act on; the message says what."""


class Refusal(LakehouseError):
    """Bad data or settings: trying again cannot help."""


class Unavailable(LakehouseError):
    """A source or service cannot be reached now: trying again may help."""


def redact(text: str) -> str:
    """A location, or a message that quotes URLs, without users, passwords, queries and fragments."""
    if text.startswith("/") and "://" not in text:
        return text
    if re.fullmatch(rf"{_SCHEME}.*", text):
        # On its own, a URL may hold spaces.
        text = _address(text)
    return _QUERY_IN_TEXT.sub(r"\1", _URL_IN_TEXT.sub(lambda url: _address(url[0]), text))


def _address(url: str) -> str:
    # Not `urlsplit`, which raises on the very URLs that end up in error messages.
    scheme, _, rest = url.partition("://")
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    user, _, host = authority.rpartition("@")
    if "@" in rest[len(authority) :] and not re.fullmatch(r"(\[.*\]|[^:]*)(:\d+)?", host):
        # What follows the colon is no port, but a password with an unescaped / ? or #.
        rest = rest.rpartition("@")[2]
    elif ":" in user or scheme.lower() not in _CONTAINER_SCHEMES:
        rest = host + rest[len(authority) :]
    ends = "[?#;]" if scheme.lower() == "sc" else "[?#]"
    return f"{scheme}://{re.split(ends, rest, maxsplit=1)[0]}"


def describe(error: BaseException) -> str:
    """One failure as a user should read it."""
    if isinstance(error, LakehouseError):
        return str(error)
    return redact(f"{type(error).__name__}: {error}".strip())[:2000]

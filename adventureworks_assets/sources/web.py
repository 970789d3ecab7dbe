"""Files over HTTP, named by a manifest, as a source."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from posixpath import basename
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal, Unavailable, redact
from adventureworks_assets.settings import DEFAULT_BASE_URL, Settings, is_url
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.base import CANNOT_CONSUME, Entry, Fetched, is_zip, save
from adventureworks_assets.sources.manifest import parse_manifest

ATTEMPTS = 6
TIMEOUT_SECONDS = (10, 60)
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 120
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_NOT_DATA = {
    "an HTML page": rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|h1|\?xml|!--)",
    "a Git LFS pointer": rb"version https://git-lfs",
}


class _Passing(Unavailable):
    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def _pause(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return max(asked, FIRST_PAUSE_SECONDS * 2 ** (state.attempt_number - 1))


class WebSource:
    def __init__(self, manifest: str, base_url: str | None, settings: Settings) -> None:
        self._manifest, self._base_url = manifest, base_url or DEFAULT_BASE_URL
        self._token = settings.token
        own = settings.token_host or base_url or (manifest if is_url(manifest) else DEFAULT_BASE_URL)
        self._token_origin = urlsplit(own if is_url(own) else f"https://{own}")[:2]
        self._urls: dict[str, str] = {}

    def entries(self) -> list[Entry]:
        if is_url(self._manifest) and is_zip(file := basename(unquote(urlsplit(self._manifest).path))):
            self._urls = {file: self._manifest}
            return [Entry(file, redact(self._manifest))]
        with TemporaryDirectory() as folder:
            path = Path(folder, "manifest") if is_url(self._manifest) else Path(self._manifest)
            try:
                if is_url(self._manifest):
                    self._download(self._manifest, path, None, limits.MANIFEST_BYTES)
                limits.enforce(path.stat().st_size, limits.MANIFEST_BYTES, "its size in bytes")
            except (Refusal, Unavailable) as error:
                kind = Refusal if isinstance(error, Refusal) else Unavailable
                raise kind(f"Cannot use the manifest {redact(self._manifest)}: {error}.") from None
            self._urls = parse_manifest(path.read_bytes(), self._base_url)
        return [Entry(name, redact(url)) for name, url in sorted(self._urls.items())]

    def fetch(self, entry: Entry, target: Path, known_stamp: str | None) -> Fetched | None:
        return self._download(self._urls[entry.name], target, known_stamp, limits.FILE_BYTES)

    def remove(self, entry: Entry, sha256: str) -> None:
        raise Refusal(CANNOT_CONSUME)

    def _download(self, url: str, target: Path, known_stamp: str | None, limit: int) -> Fetched | None:
        retrying = Retrying(
            retry=retry_if_exception_type(_Passing), stop=stop_after_attempt(ATTEMPTS), wait=_pause, reraise=True
        )
        return retrying(self._attempt, url, target, known_stamp, limit)

    def _authorization(self, url: str) -> Callable[..., requests.PreparedRequest] | None:
        """The token, for its own host. `requests` drops it again on a redirect to another."""
        token = self._token
        if token is None or urlsplit(url)[:2] != self._token_origin:
            return None

        def bearer(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {''.join(token.get_secret_value().split())}"
            return request

        return bearer

    def _attempt(self, url: str, target: Path, known_stamp: str | None, limit: int) -> Fetched | None:
        # A validator means nothing for another URL, so the stamp starts with a digest of its own.
        stamped_url, _, validators = (known_stamp or "").partition("\n")
        headers = json.loads(validators) if stamped_url == digest(url) else {}
        try:
            with requests.get(
                url,
                headers=headers | {"Accept-Encoding": "gzip"},
                auth=self._authorization(url),
                stream=True,
                timeout=TIMEOUT_SECONDS,
            ) as response:
                if response.status_code == 304 and headers:
                    return None
                _require_success(response, url)
                declared = response.headers.get("Content-Length", "")
                limits.enforce(int(declared) if declared.isdecimal() else 0, limit, "its size in bytes")
                sent = {ask: response.headers[told] for told, ask in _VALIDATORS.items() if told in response.headers}
                stamp = f"{digest(url)}\n{json.dumps(sent)}"
                fetched = save(_body(response), target, stamp, limit)
        except (requests.RequestException, HTTPError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            # The library's own message would repeat the URL with its secrets.
            raise _Passing(f"{redact(url)} did not answer whole ({type(error).__name__})") from None
        with target.open("rb") as file:
            start = file.read(512)
        for what, pattern in _NOT_DATA.items():
            if re.match(pattern, start, re.IGNORECASE):
                raise Refusal(f"{redact(url)} is {what}, not the file; use the URL of the raw content")
        return fetched


def _body(response: requests.Response) -> Iterator[bytes]:
    """`requests` unpacks gzip without asking for its end, so an answer that was cut off would pass for whole."""
    if response.headers.get("Content-Encoding", "").lower() not in ("gzip", "x-gzip"):
        return response.iter_content(limits.MIB)
    unpacked = gzip.GzipFile(fileobj=response.raw)
    return iter(lambda: unpacked.read(limits.MIB), b"")


def _require_success(response: requests.Response, url: str) -> None:
    if response.status_code == 200:
        return
    cause = f"{redact(url)} answered HTTP {response.status_code}"
    if response.status_code not in (408, 425, 429) and response.status_code < 500:
        raise Unavailable(cause)
    try:
        asked = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        asked = 0
    if asked > LONGEST_PAUSE_SECONDS:
        raise Unavailable(f"{cause} and asks for a pause of {asked:.0f} s")
    raise _Passing(cause, asked)

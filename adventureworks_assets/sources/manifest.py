"""A manifest: Data Factory's parameter file, or a plain list of URLs, as names and URLs."""

import json
import re
from posixpath import basename
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from adventureworks_assets.errors import Refusal, redact
from adventureworks_assets.phrases import bullets
from adventureworks_assets.sources import limits


def parse_manifest(content: bytes, base_url: str) -> dict[str, str]:
    """Each file's URL, by its name."""
    urls: dict[str, str] = {}
    problems = []
    items = _items(content)
    limits.enforce(len(items), limits.MANIFEST_ENTRIES, "The manifest's number of entries")
    for number, item in enumerate(items, 1):
        try:
            name, url = _entry(item, base_url)
            if urls.setdefault(name, url) != url:
                raise Refusal(f"the name {name} already belongs to another URL")
        except (Refusal, ValueError) as problem:
            problems.append(f"entry {number}: {redact(str(problem))}")
    if problems:
        raise Refusal(bullets("The manifest cannot be used:", problems))
    return urls


def _items(content: bytes) -> list[Any]:
    try:
        if not content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"[", b"{")):
            lines = (line.strip() for line in content.decode("utf-8-sig").splitlines())
            urls = [line for line in lines if line and not line.startswith("#")]
            if not urls or any("/" not in url or re.search("[,;<\t]", url.partition("?")[0]) for url in urls):
                raise ValueError("give a folder of files, a JSON list, or one URL a line")
            return urls
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The source is not a manifest: {error}.") from None
    lists = (
        [value for value in document.values() if isinstance(value, list)] if isinstance(document, dict) else [document]
    )
    if len(lists) != 1:
        raise Refusal("The source is not a manifest: it should hold one list of files.")
    return lists[0]


def _resolved(address: str, base_url: str) -> str:
    """A relative URL keeps the base's query, such as a SAS token; an absolute one never gets it."""
    base = urlsplit(base_url)
    url = urlsplit(urljoin(base._replace(path=base.path.rstrip("/") + "/").geturl(), address.lstrip("/")))
    if urlsplit(address).scheme:
        return url.geturl()
    own = url.query.split("&") if url.query else []
    names = {pair.partition("=")[0] for pair in own}
    inherited = [pair for pair in base.query.split("&") if pair and pair.partition("=")[0] not in names]
    return url._replace(query="&".join(own + inherited)).geturl()


def _entry(item: Any, base_url: str) -> tuple[str, str]:
    fields = item if isinstance(item, dict) else {"url": item}

    def field(pattern: str) -> str:
        found = (v for k, v in fields.items() if isinstance(v, str) and re.search(pattern, k, re.IGNORECASE))
        return next(found, "").strip()

    if not (address := field("(?<!base)(?<!base_)url$")):
        raise Refusal("it has no URL (a key such as url, rel_url or p_rel_url)")
    url = _resolved(address, base_url)
    if urlsplit(url).scheme not in ("http", "https"):
        raise Refusal(f"{url} is not an http or https URL")
    path = unquote(urlsplit(url).path).strip("/")
    folder, file = field("folder"), field("(file|file_?name|^name)$")
    name = "/".join(filter(None, [folder, file or basename(path)])) if folder or file else path
    parts = re.split(r"[/\\]+", name)
    if ".." in parts or not parts[0] or not name.isprintable():
        raise Refusal(f"the name {name!r} must be a relative path without '..'")
    return "/".join(parts), url

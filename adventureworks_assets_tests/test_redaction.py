"""A URL's secrets are dropped, and its address stays usable."""

import pytest

from adventureworks_assets.errors import describe, redact

ADDRESSES = {
    "http://h/m.json?sig=a'b)hush": "http://h/m.json",
    'https://h/m.json?sig="]hush&b=1': "https://h/m.json",
    "http://h/m.json?hush": "http://h/m.json",
    "http://h?hush": "http://h",
    "http://h/m.json#hush": "http://h/m.json",
    "http://h/m.json?next=https://other/hush": "http://h/m.json",
    "http://hush@h:8080/m.json": "http://h:8080/m.json",
    "HTTPS://me:hush@[::1]:8080/a@b.csv": "HTTPS://[::1]:8080/a@b.csv",
    "http://[broken/m.json?hush": "http://[broken/m.json",
    "postgresql://me:hu@sh@h/db?password=hush": "postgresql://h/db",
    "postgresql://me:a/hush@h/db": "postgresql://h/db",
    "s3://key:hush@bucket/in": "s3://bucket/in",
    "sc://h:15002/;token=hush;use_ssl=true": "sc://h:15002/",
    "abfss://box@account.dfs.core.windows.net/in?sig=hush": "abfss://box@account.dfs.core.windows.net/in",
    "abfss://box:hush@account.dfs.core.windows.net/in": "abfss://account.dfs.core.windows.net/in",
}


@pytest.mark.parametrize(("url", "address"), ADDRESSES.items())
def test_a_url_alone_or_in_a_message_keeps_only_its_address(url, address):
    assert redact(url) == address
    assert redact(address) == address
    assert describe(OSError(f"at {url} and\n{url} too")) == f"OSError: at {address} and\n{address} too"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:a hush@h/my files/m.json?sig=a hush", "https://h/my files/m.json"),
        ("postgresql://me:a#b?hush@h/db", "postgresql://h/db"),
        ("Cannot open postgresql://me:a#b?hush@h/db now", "Cannot open postgresql://h/db now"),
        ("Max retries exceeded with url: /m.json?hush (Caused by", "Max retries exceeded with url: /m.json (Caused by"),
        ("GET m.json?sig=a')hush failed", "GET m.json failed"),
        ('tried ["http://a/x","http://me:hush@b/y"]', 'tried ["http://a/x","http://b/y"]'),
    ],
)
def test_awkward_places(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    "text",
    ["/data/what?a=b/#1/me@home", "s3://bucket/year=2016/a;b c", "spark://a:7077,b:7077", "Is it sales? Ask a@b.c #12"],
)
def test_what_holds_no_secret_stays(text):
    assert redact(text) == text

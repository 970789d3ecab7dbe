"""Asset keys as text, such as `gold/fact_sales`, which is also a table's folder in the lake."""

import dagster as dg


def asset_key(text: str) -> dg.AssetKey:
    return dg.AssetKey(text.split("/"))


def key_text(key: dg.AssetKey) -> str:
    return "/".join(key.path)

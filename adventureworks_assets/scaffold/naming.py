"""Names for tables and columns that Python, Dagster and the databases all take."""

import keyword
import re
from collections.abc import Collection
from itertools import count
from unicodedata import normalize

from adventureworks_assets.scaffold.profiling import File
from adventureworks_assets.sources.reading.layout import snake_case, squash

# The pipeline's own assets and resources, a table file's imports, and the names that Dagster refuses for an input.
_NO_TABLE = set(
    "warehouse dashboard postgres lake plan pa silver_table also_called "
    "context conf config meta arg_dict dict input_arg_dict output_arg_dict int str float bool input output type".split()
)
# What a pandera model has already, and what its body refers to.
_NO_FIELD = set("pa also_called validate empty example strategy to_schema to_yaml to_json_schema get_metadata".split())
_SAYS_NOTHING = re.compile(r"(sheet|tabelle|feuil|hoja|part|data|export|table|week|q)?")
_MONTH = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
_LONGEST = 50


def words_of(file: File) -> list[str]:
    """What a file's name says of its table, without dates and numbers. Failing that, its folder's."""
    parts = [re.sub(r"(\.\w+)(\.gz)?$", "", part) for part in reversed(file.name.split("/")) if "=" not in part]
    found = []
    for part in [file.profile.reading.sheet or "", *parts]:
        words = [re.sub(r"\d{4,}\w*|^[qvw]?\d+$", "", word) for word in _ascii(part).split("_")]
        found.append([word for word in words if word and not _MONTH.fullmatch(word)])
    telling = (words for words in found if not _SAYS_NOTHING.fullmatch(re.sub(r"\d", "", "".join(words))))
    return next(telling, ["records"])


def table_name(words: list[str], taken: Collection[str]) -> str:
    name = re.sub(r"^(?=\d)", "table_", "_".join(words))[:_LONGEST].rstrip("_")
    return _free(f"{name}_data" if keyword.iskeyword(name) or name in _NO_TABLE else name, taken)


def column_name(name: str, taken: Collection[str]) -> str:
    own = snake_case("".join(c if f"a{c}".isidentifier() else "_" for c in normalize("NFKC", name)))
    own = own if own[:1].isidentifier() else f"column_{own}"
    own = own.encode()[:_LONGEST].decode(errors="ignore").rstrip("_")
    return _free(f"{own}_" if keyword.iskeyword(own) or own in _NO_FIELD else own, taken)


def _free(name: str, taken: Collection[str]) -> str:
    used = set(map(squash, taken))
    return next(each for n in count(1) if squash(each := name if n == 1 else f"{name.rstrip('_')}_{n}") not in used)


def plain_name(text: str) -> str:
    """For a schema and a code location."""
    return re.sub(r"^(?![a-z])|^(?=pg_|public$)", "project_", _ascii(text))[:_LONGEST].rstrip("_")


def _ascii(text: str) -> str:
    return snake_case(normalize("NFKD", text.replace("ß", "ss")).encode("ascii", "ignore").decode())

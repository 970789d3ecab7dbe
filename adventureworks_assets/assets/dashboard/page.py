"""Putting the figures, the page and the chart library into one file."""

import re
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from adventureworks_assets.assets.dashboard.state import state_of
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.phrases import at_most
from adventureworks_assets.quality.checks import Check, require

_FOLDER = Path(__file__).parent
_TEMPLATES = Environment(loader=FileSystemLoader(_FOLDER), autoescape=True)
_NOTICE = re.compile(rb'<body>\n(<aside id="notice".*?</aside>)?', re.DOTALL)
_FIGURES = b'<script type="application/json" id="figures">'
_MESSAGES, _MESSAGE_LENGTH = 20, 4000


def write_dashboard(lake: Lake, publication: Publication) -> Check:
    # Here, so that a run which only writes the notice imports no table.
    from adventureworks_assets.assets.dashboard.figures import gather

    figures, check = gather(publication, lake.settings.home)
    require([check])
    page = _render("report.html", figures=figures, state=state_of(publication), library=_library())
    lake.home.write(lake.dashboard_path.name, page)
    return check


def write_notice(lake: Lake, held_back: list[str]) -> None:
    """Say on the page why newer data is held back or, with no message, stop saying so. The figures stay."""
    before = _written(lake)
    messages = [text[:_MESSAGE_LENGTH] for text in at_most(_MESSAGES, held_back)]
    notice = _render("notice.html", messages=messages, has_figures=_FIGURES in before) if messages else b""
    page = before if _FIGURES in before else _render("empty.html", held_back=bool(messages))
    page = _NOTICE.sub(lambda _: b"<body>\n" + notice, page, count=1)
    if page != before:
        lake.home.write(lake.dashboard_path.name, page)


def _written(lake: Lake) -> bytes:
    return lake.dashboard_path.read_bytes() if lake.dashboard_path.exists() else b""


def _render(template: str, **values: object) -> bytes:
    # A message may name a file whose name is not valid text.
    return _TEMPLATES.get_template(template).render(values, source=_source).encode(errors="replace")


def _source(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _library() -> str:
    path = distribution("chartkick").locate_file("chartkick/django/static/chartkick/Chart.bundle.js")
    return Path(str(path)).read_text(encoding="utf-8")

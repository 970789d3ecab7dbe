"""Putting the figures, the page and the chart library into one file."""

import json
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from adventureworks_assets.assets.dashboard.figures import gather
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication
from adventureworks_assets.quality.checks import Check, require


def write_dashboard(lake: Lake, publication: Publication) -> Check:
    figures, check = gather(publication, lake.settings.home)
    require([check])
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    # Decimals travel as text, so that the page rounds them once and exactly.
    pages.policies["json.dumps_function"] = lambda value, **_: json.dumps(value, default=str)
    library = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    page = pages.get_template("page.html").render(figures=figures, library=library.read_text(encoding="utf-8"))
    lake.home.write(lake.dashboard_path.name, page.encode())
    return check

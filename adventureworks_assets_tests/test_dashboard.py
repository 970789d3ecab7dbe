import shutil
from contextlib import contextmanager

import pytest

from adventureworks_assets_tests.support.servers import browser_page

pytestmark = pytest.mark.needs("chromium")
MARKUP = "</script><b>x"


@contextmanager
def opened(project, **size):
    address, requested, errors = (project.lake / "dashboard.html").as_uri(), [], []
    with browser_page(**size) as page:
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        page.wait_for_selector("#occupations-chart .bars")
        yield page
    assert (len(requested), errors) == (1, [])


def test_shows_the_published_figures_and_filters_a_year(project, real_data):
    project.source = shutil.copytree(real_data / "aw2015", project.folder / "real")
    products = project.file("Products")
    products.write_bytes(products.read_bytes().replace(b"Patch Kit/8 Patches", MARKUP.encode()))
    project.run()
    with opened(project) as page:
        figures = ["$24,914,586.82", "$10,457,715.43", "25,164", "17,416", "2.17%"]
        assert page.locator(".kpi strong").all_inner_texts() == figures
        page.select_option("#product-ranking", "most_ordered")
        for part, texts in {
            "#revenue": ["$1,826,987.14", "$1,768,432.51"],
            "#orders": ["2,146", "2,165"],
            "#categories": ["16,983", "13,929", "6,976", "$23,642,495.10", "$906,673.11"],
            "#countries": ["8,700", "6,060"],
            "#products": ["Water Bottle - 30 oz.\t3,983", MARKUP],
            "#customers": ["MAURICE SHAN\t6\t$12,407.9"],
            "#quality": ["56,046"],
        }.items():
            assert all(text in page.inner_text(part) for text in texts), page.inner_text(part)
        page.select_option("#year", "2016")
        revenue = project.value("select sum(revenue) from gold.fact_sales where order_year = 2016")
        assert page.inner_text("#revenue strong") == f"${revenue:,.2f}"


def test_fits_a_phone_and_keeps_labels_as_text(built):
    built.edit("Product_Categories", 1, "CategoryName", MARKUP)
    built.run()
    with opened(built, width=375, height=800) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert MARKUP in page.text_content("#categories-chart")

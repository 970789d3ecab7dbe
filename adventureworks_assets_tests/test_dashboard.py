"""The dashboard in a browser. Most tests share one lake, which has everything awkward at once."""

import csv
import json
import random
import re
import shutil
from dataclasses import replace
from itertools import pairwise
from urllib.parse import urlencode

import pytest

from adventureworks_assets.assets.dashboard.page import write_dashboard, write_notice
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.quality.checks import ChecksFailed
from adventureworks_assets.sample.generator import generate
from adventureworks_assets.settings import GENERATED_MARKER, Settings
from adventureworks_assets_tests.support.figures import awkward_orders
from adventureworks_assets_tests.support.project import Project, read_rows, sale, write_rows
from adventureworks_assets_tests.support.report import READ_VIEW, Choice, Facts, agrees, axe_script, month_number
from adventureworks_assets_tests.support.servers import browser_page

pytestmark = pytest.mark.needs("chromium")
VIEWS = {"": "Overview", "products": "Products and returns", "customers": "Customers", "territories": "Territories"}
MARKUP, FORMULA = '</script><b>"Tom\'s" & <!--', '=HYPERLINK("x"),1'
PARTIAL = [month_number("Mar 2009"), month_number("Jul 2017")]


def shows_figures(lake):
    return b'id="figures"' in lake.dashboard_path.read_bytes()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("awkward"), {"first_year": 2009})
    generate(project.source, scale=0.04, customers=400)
    (project.source / GENERATED_MARKER).unlink()
    for table in ("Sales_2015", "Returns"):
        rows = read_rows(project.file(table))
        write_rows(project.file(table), [r for r in rows if not (r[0][:2] in ("3/", "4/") and r[0].endswith("2015"))])
    chance, products = random.Random(1), [row[0] for row in read_rows(project.file("Products"))[1:]]
    days = ["12/30/2015", "1/2/2016", "6/15/2016", "7/2/2016", "12/31/2016", "1/1/2017", "6/15/2017"]
    scattered = [
        sale(f"SO{900_000 + order}", chance.choice(days), chance.choice(products[::9]), 11_000 + order + line % 2,
             chance.randint(1, 10), line)
        for order in range(25)
        for line in range(1, 7)
    ]  # fmt: skip
    project.deliver(
        "more sales.csv",
        *awkward_orders(),
        *scattered,
        *[sale(f"JULY{day}", f"7/{day}/2017") for day in (1, 2, 3)],
        *[sale(f"EDGE{day}", day) for day in ("1/1/2015", "2/28/2015", "5/1/2015")],
        sale("STRAY", "3/2/2009"),
        sale("BAD", quantity="many"),
        sale("WHAT", product=99_999),
        *[sale(f"WHO{n}", customer=99_999) for n in range(2)],
        sale("WHERE", territory=99),
    )
    project.edit("Product_Categories", 1, "CategoryName", MARKUP)
    project.edit("Products", products.index("200") + 1, "ProductName", FORMULA)
    project.edit("Territories", 7, "Country", f"+{MARKUP}")
    assert "no price" in project.refused()
    project.run("--accept")
    return project


@pytest.fixture(scope="module")
def browser():
    with browser_page() as blank:
        yield blank.context.browser


@pytest.fixture
def opened(browser):
    """Opens a page, and afterwards requires that it asked for nothing else and met no error."""
    requested, errors = set(), []

    def open_page(folder, width=1440, **filters):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: requested.add(request.url.partition("#")[0].rpartition("/")[2]))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{(folder / 'dashboard.html').as_uri()}#{urlencode(filters)}")
        page.wait_for_selector(".kpi, .nothing")
        return page

    with browser.new_context() as context:
        yield open_page
    assert (requested, errors) == ({"dashboard.html"}, [])


def lake_in(folder):
    return Lake(Settings.load(lake=str(folder)))


def kpi(page, measure):
    return page.inner_text(f".kpi[data-measure={measure}] strong")


def show_view(page, name):
    page.get_by_role("link", name=name).click()
    page.get_by_role("heading", level=2, name=name).wait_for()


def click_bar(page, card, label, series=0):
    point = page.evaluate(
        """([card, label, series]) => {
            const chart = Chart.getChart(document.querySelector(`#${card} canvas`));
            return chart.getDatasetMeta(series).data[chart.data.labels.indexOf(label)].getCenterPoint();
        }""",
        [card, label, series],
    )
    page.click(f"#{card} canvas", position=point)


def test_the_real_files_answer_an_analysts_questions(tmp_path, real_data, opened):
    project = Project(tmp_path)
    project.source = real_data / "aw2015"
    project.run()
    page = opened(project.lake)
    figures = ["$24,914,586.82", "$10,457,715.43", "25,164", "17,416", "2.17%"]
    assert page.locator(".kpi strong").all_inner_texts() == figures
    assert "partial" not in page.inner_text("main")
    page.get_by_role("button", name="Bikes $").first.click()
    page.get_by_role("button", name="Australia").click()
    page.select_option("#period", "2016")
    assert [kpi(page, name) for name in ("revenue", "profit", "orders")] == ["$2,777,917.71", "$1,152,152.36", "1,663"]
    page.get_by_role("button", name="Clear filters").click()
    show_view(page, "Products and returns")
    returned = [(name, figures.split()[0]) for name, figures in page.evaluate(READ_VIEW)["returned-bars"]]
    assert returned[:2] == [("Water Bottle - 30 oz.", "155"), ("Patch Kit/8 Patches", "95")]
    assert all(orders in page.inner_text("#categories") for orders in ("16,983", "13,929", "6,976"))
    show_view(page, "Customers")
    assert "MAURICE SHAN\tChampions\t6\t$12,407.95" in page.inner_text("#top-customers")


def expected_cards(facts, view, choice, year):
    """By card: the figures of each row. Charts are given as a function of the month."""
    everyone, of_category = Choice(choice.first, choice.last), replace(choice, subcategory="")
    countries = facts.bars(replace(choice, country=""), "country")

    def kpis(chosen, names):
        return {name: facts.kpi(chosen, name) for name in names.split()}

    def chart(series, before):
        def figures(month):
            bars = [facts.month(chosen, month, name) for chosen, name in series]
            return [*bars, facts.month(before[0], month, before[1], back=12)]

        return figures

    if view == "":
        return {
            "kpis": kpis(choice, "revenue profit orders customers returnRate")
            | ({} if choice == everyone else {"customers": []}),
            "trend": chart([(choice, "revenue")], (choice, "revenue")),
            "category-bars": facts.bars(replace(of_category, category=""), "category_name"),
            "leading-subcategory-bars": facts.bars(of_category, "subcategory_name"),
            "country-bars": countries,
            "months": facts.month_table(choice, "revenue profit margin orders units returned returnRate".split()),
        }
    if view == "products":
        measures = "revenue profit orders units returned returnRate".split()
        return {
            "kpis": kpis(choice, "revenue margin units returned returnRate"),
            "subcategory-bars": facts.bars(of_category, "subcategory_name"),
            "product-bars": facts.bars(choice, "product_name"),
            "returned-bars": facts.bars(choice, "product_name", "returned"),
            "returns-trend": chart([(choice, "returnRate")], (choice, "returnRate")),
            "categories": facts.table(choice, "subcategory_name" if choice.category else "category_name", measures),
            "products": facts.table(choice, "product_name", measures),
        }
    if view == "customers":
        return {
            "kpis": kpis(everyone, "customers newcomers returning customerValue") | ({} if year else {"returning": []}),
            "customers-trend": chart([(everyone, "returning"), (everyone, "newcomers")], (everyone, "customers")),
            "segments": facts.segments(),
            "top-customers": facts.top_customers(year),
            "customer-months": facts.month_table(everyone, ["customers", "newcomers", "returning"]),
            "cohorts": facts.cohorts(choice),
        }
    measures, ever = "revenue profit margin orders orderValue returnRate".split(), Choice(0, 99_999)
    ranked = sorted(facts.sums(ever, "country"), key=lambda country: -facts.of(ever, "country", country)["revenue"])
    series = [(replace(choice, country=name), "revenue") for name in ([choice.country] if choice.country else ranked)]
    return {
        "kpis": kpis(choice, "revenue profit orders orderValue returnRate"),
        "countries-trend": chart(series, (choice, "revenue")),
        "territory-bars": countries,
        "countries": facts.table(choice, "country", measures),
        "regions": facts.table(choice, "region", measures),
    }


def assert_card(card, shown, expected):
    if callable(expected):
        scale = 1 if card in ("returns-trend", "customers-trend") else 10_000
        for label, values in (row for row in shown if "no data" not in row[0]):
            wanted = [figure * scale for figure in expected(month_number(label)) if figure is not None]
            assert [value for value in values if value is not None] == pytest.approx(wanted, rel=1e-12), label
    elif card == "top-customers":
        assert [name for name, _ in shown] == [name for name, *_ in expected]
        assert all(agrees(text, figures) for (_, text), (_, *figures) in zip(shown, expected, strict=True))
    else:
        rows = {month_number(name) if card.endswith(("months", "cohorts")) else name: text for name, text in shown}
        if card.endswith("-bars"):
            greatest = sorted((figures[0] for figures in expected.values()), reverse=True)[:6]
            assert [expected[name][0] for name in rows][:6] == greatest
        else:
            assert rows.keys() == expected.keys()
        for name, text in rows.items():
            assert agrees(text, expected[name]), (name, text, expected[name])


def test_every_figure_equals_sql_on_the_facts_under_fifty_choices_of_filters(awkward, opened):
    page, chance = opened(awkward.lake), random.Random(15)
    with awkward.connect() as connection:
        facts = Facts(connection, PARTIAL)
        groups = connection.execute(
            "select distinct category_name, subcategory_name from events order by all"
        ).fetchall()
        countries = sorted(facts.sums(Choice(0, 99_999), "country"))
        periods = [{}, {}, {}, {}]
        for month in sorted(facts.months):
            year, number = month // 12, month % 12
            ids = "", f"{year}", f"{year}-Q{number // 3 + 1}", f"{year}-{number + 1:02}"
            for kind, period in zip(periods, ids, strict=True):
                kind.setdefault(period, []).append(month)
        # These two are set beside the same days, which has a test of its own.
        del periods[2]["2017-Q3"], periods[3]["2017-07"]
        for _ in range(50):
            period, months = chance.choice(list(chance.choice(periods).items()))
            group = chance.choice(groups)[: chance.randint(0, 2)]
            filters = dict(zip(["category", "subcategory"], group, strict=False))
            filters["country"] = chance.choice(["", chance.choice(countries)])
            choice = Choice(months[0], months[-1], **filters)
            for view in VIEWS:
                address = "#" + urlencode({"view": view, "period": period, **filters})
                page.evaluate(
                    "(to) => new Promise((done) => { onhashchange = () => setTimeout(done); location.hash = to })",
                    address,
                )
                shown, expected = page.evaluate(READ_VIEW), expected_cards(facts, view, choice, int(period[:4] or 0))
                assert shown.keys() == expected.keys()
                for card in shown:
                    try:
                        assert_card(card, shown[card], expected[card])
                    except AssertionError as error:
                        raise AssertionError(f"{card} at {address}") from error


def test_a_partial_month_is_marked_and_compared_with_the_same_days(awkward, opened):
    def revenue(first, last):
        return awkward.value(
            f"select sum(revenue) from gold.fact_sales where order_date between '{first}' and '{last}'"
        )

    page = opened(awkward.lake, period="2017-07")
    now, before = float(revenue("2017-07-01", "2017-07-03")), float(revenue("2016-07-01", "2016-07-03"))
    shown = page.evaluate(READ_VIEW)
    assert agrees(dict(shown["kpis"])["revenue"], [now, now / before - 1, before])
    assert shown["trend"][-1] == ["Jul 2017 (partial)", [round(now * 10_000), None]]
    assert "Jul 2017 is a partial month" in page.inner_text("#remarks")
    page.select_option("#country", label="Australia")
    assert page.locator("#view .change").count() == 0
    page.select_option("#period", "2017")
    assert "Jan – Jun 2017 with Jan – Jun 2016" in page.inner_text(".comparison")


def test_the_address_keeps_the_view_through_reload_sharing_and_back(awkward, opened):
    page = opened(awkward.lake)
    everything = kpi(page, "revenue")
    page.select_option("#period", "2016")
    year = kpi(page, "revenue")
    show_view(page, "Territories")
    page.select_option("#category", label=MARKUP)
    chosen = page.inner_text("main")
    page.reload()
    shared = page.context.new_page()
    shared.goto(page.url)
    for each in (page, shared):
        each.wait_for_selector(".kpi")
        assert each.inner_text("main") == chosen
    for title, period, revenue in [
        ("Territories", "2016", year),
        ("Overview", "2016", year),
        ("Overview", "", everything),
    ]:
        page.go_back()
        page.wait_for_function("() => document.body.dataset.shows === location.hash")
        assert (page.inner_text("#title"), page.input_value("#period"), kpi(page, "revenue")) == (
            title,
            period,
            revenue,
        )
    assert year != everything
    stale = opened(awkward.lake, view="constructor", country="<i>Atlantis", period="2016")
    assert "no view “constructor” and no country “<i>Atlantis”" in stale.inner_text("#remarks")
    assert kpi(stale, "revenue") == year


def test_charts_and_controls_filter_each_other(awkward, opened):
    page = opened(awkward.lake)
    click_bar(page, "trend", "Jun 2016")
    assert page.input_value("#period") == "2016-06"
    click_bar(page, "trend", "Jun 2016")
    assert page.input_value("#period") == "2016"
    name = page.inner_text("#leading-subcategory-bars .name")
    page.click("#leading-subcategory-bars button")
    [(category, siblings)] = awkward.query(
        "select category_name, list(distinct subcategory_name) as names from gold.product_performance "
        f"group by 1 having '{name}' in names"
    )
    assert page.inner_text("#category :checked") == category
    assert sorted(page.locator("#subcategory option").all_inner_texts()[1:]) == sorted(siblings)
    show_view(page, "Territories")
    page.select_option("#subcategory", "")
    country = page.inner_text(".legend span")
    months = page.evaluate(READ_VIEW)["countries-trend"]
    click_bar(page, "countries-trend", max(months, key=lambda month: month[1][0])[0])
    assert page.inner_text("#selection") == f"Jan – Dec 2016 · {category} · {country}"
    show_view(page, "Customers")
    assert "Category, subcategory and country do not apply" in page.inner_text("#remarks")


def test_gaps_stay_gaps_and_a_stray_date_leaves_the_axis_readable(awkward, opened):
    for width in (1440, 390):
        page = opened(awkward.lake, width)
        months = page.evaluate(READ_VIEW)["trend"]
        labels = [
            "Mar 2009 (partial)",
            "Apr 2009 – Dec 2014: no data",
            "Jan 2015",
            "Feb 2015",
            "Mar 2015: no data",
            "Apr 2015: no data",
        ]
        assert [label for label, _ in months[:6]] == labels
        assert [values[0] is None for _, values in months[:7]] == [False, True, False, False, True, True, False]
        assert "No data for Apr 2009 – Dec 2014, Mar – Apr 2015." in page.inner_text("#trend")
        places = page.evaluate("""() => {
            const axis = Chart.getChart(document.querySelector("canvas")).scales.x;
            return axis.ticks.map(({ value }) => axis.getPixelForValue(value));
        }""")
        assert len(places) >= 3
        assert min(right - left for left, right in pairwise(places)) >= 60


def test_a_comparison_names_the_gaps_in_it(awkward, opened):
    page = opened(awkward.lake, period="2016")
    assert page.inner_text(".comparison").endswith("Jan – Dec 2015. No data for Mar – Apr 2015.")


def test_one_day_without_returns_claims_no_change_and_no_return_rate(tmp_path, opened):
    project = Project(tmp_path)
    generate(project.source, scale=0.01, years=1, customers=200)
    for table in ("Sales_2015", "Returns"):
        write_rows(project.file(table), read_rows(project.file(table))[:1])
    project.append("Sales_2015", sale("SO1", "6/15/2015"))
    project.run()
    page = opened(project.lake)
    assert (kpi(page, "orders"), kpi(page, "returnRate")) == ("1", "–")
    for name in VIEWS.values():
        show_view(page, name)
        assert "Jun 2015 is a partial month" in page.inner_text("#remarks")
        assert not re.search("NaN|undefined|null|∞|▲|▼", page.inner_text("main"))


def test_says_in_plain_words_what_is_left_out_or_unknown(awkward, opened):
    assert opened(awkward.lake).locator("#caveats li").all_inner_texts() == [
        "1 order line could not be used and is left out (order quantity is not a whole number). "
        "Sales figures are too low by that much.",
        "1 order line has a product that is not in the product list. Units and orders count under Unknown; "
        "revenue and profit are missing, as there is no price.",
        "2 order lines have a customer who is not in the customer list. "
        "Such sales count in the totals, but not among the customers.",
        "1 order line has a territory that is not in the territory list. Such sales count under the country Unknown.",
    ]


@pytest.fixture
def copy(awkward, tmp_path):
    return lake_in(shutil.copytree(awkward.lake, tmp_path / "lake"))


def test_a_row_that_was_mended_is_no_longer_reported(copy, opened):
    publication = copy.publication()
    next(iter(publication.tables["silver/sales"].build.partitions.values())).counts["resolved"] = 1
    write_dashboard(copy, publication)
    assert "left out" not in opened(copy.settings.home).inner_text("#caveats")


@pytest.mark.parametrize(("table", "figure"), [("order_counts", "orders"), ("sales_cube", "revenue")])
def test_marts_that_disagree_leave_the_page_as_it_was(copy, table, figure):
    publication, before = copy.publication(), copy.dashboard_path.read_bytes()
    del publication.tables[f"gold/{table}"].files[2016]
    with pytest.raises(ChecksFailed, match=f"its {figure} would differ"):
        write_dashboard(copy, publication)
    assert copy.dashboard_path.read_bytes() == before


def test_a_notice_comes_and_goes_and_leaves_the_figures(copy, opened):
    write_notice(copy, [])
    before, figures = copy.dashboard_path.read_bytes(), opened(copy.settings.home).inner_text("main")
    message = f"sales.csv: \\1 </aside> {MARKUP}\n  second line"
    write_notice(copy, ["an earlier cause"])
    write_notice(copy, [message])
    written = copy.dashboard_path.stat()
    write_notice(copy, [message])
    assert (copy.dashboard_path.stat().st_ino, shows_figures(copy)) == (written.st_ino, True)
    page = opened(copy.settings.home)
    assert page.inner_text("#notice").startswith("Newer data is held back.")
    assert "sales.csv" not in page.inner_text("#notice")
    page.click("#notice summary")
    assert page.locator("#notice pre").all_inner_texts() == [message]
    assert page.inner_text("main") == figures
    write_notice(copy, [])
    assert copy.dashboard_path.read_bytes() == before


def test_a_lake_with_nothing_published_says_so_and_why(tmp_path, opened):
    lake = lake_in(tmp_path / "lake")
    write_notice(lake, ["The products file is missing."])
    page = opened(lake.settings.home)
    assert "No figures have been published yet" in page.inner_text("main")
    assert page.text_content("#notice pre") == "The products file is missing."
    assert not shows_figures(lake)
    write_notice(lake, [])
    assert opened(lake.settings.home).locator("#notice").count() == 0


def downloaded(page, card):
    with page.expect_download() as download:
        page.locator(f"#{card}").get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_tables_sort_search_and_download_and_names_stay_text(awkward, opened):
    page = opened(awkward.lake, view="products", period="2017-Q2")
    for descending in (True, False):
        page.locator("#products").get_by_role("button", name="Units sold").click()
        units = [int(row["Units sold"]) for row in downloaded(page, "products")]
        assert len(units) > page.locator("#products tbody tr").count()
        assert units == sorted(units, reverse=descending) != units[::-1]
    page.fill("#products input", "hyperlink")
    assert page.locator("#products tbody th").all_inner_texts() == [FORMULA]
    [row] = downloaded(page, "products")
    sql = "select sum(revenue) from gold.fact_sales where product_key = 200 "
    sql += "and order_year = 2016 and quarter(order_date) = 2"
    assert (row["Product"], float(row["Revenue, year before"])) == (f"'{FORMULA}", float(awkward.value(sql)))
    assert MARKUP in [row["Category"] for row in downloaded(page, "categories")]
    show_view(page, "Territories")
    assert f"'+{MARKUP}" in [row["Country"] for row in downloaded(page, "countries")]
    assert f"+{MARKUP}" in page.inner_text(".legend")
    assert page.locator("b").count() == 0


def test_holds_no_personal_column_but_names(awkward):
    html = (awkward.lake / "dashboard.html").read_text()
    figures = html.partition('id="figures">')[2].partition("</script>")[0]
    [best] = awkward.query(
        "select full_name, email_address, birth_date::text, occupation from gold.dim_customer "
        "join gold.customer_segments using (customer_key) order by revenue desc limit 1"
    )
    customers = json.loads(figures)["customers"]
    assert customers[0]["name"] == best[0]
    assert customers[0].keys() == {"year", "name", "segment", "orders", "revenue"}
    assert not [value for value in best[1:] if value in figures]


# What reaches past the edge of the window, other than inside a region that scrolls and takes the keyboard's focus.
OUT_OF_REACH = """(excused) => [...document.querySelectorAll("body *")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth + 1 && !(excused && each.closest(excused)))
    .map((each) => each.outerHTML.slice(0, 80))"""


def test_nothing_is_lost_on_a_phone_or_on_paper(awkward, opened):
    phone, paper = opened(awkward.lake, 390, period="2017-Q2"), opened(awkward.lake, 703, period="2017-Q2")
    for name in VIEWS.values():
        for page in (phone, paper):
            show_view(page, name)
        assert phone.evaluate(OUT_OF_REACH, ".scroll[tabindex]") == []
        assert phone.evaluate("document.documentElement.scrollWidth") == 390
        paper.emulate_media(media="print")
        paper.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert paper.evaluate(OUT_OF_REACH, None) == []
        phone.evaluate(READ_VIEW)
        assert paper.locator("#view tbody tr:visible").count() == phone.locator("#view tbody tr").count()
        assert "Apr – Jun 2017" in paper.inner_text("#selection")
        paper.evaluate("dispatchEvent(new Event('afterprint'))")
        paper.emulate_media(media="screen")


def test_the_keyboard_reaches_every_control_and_keeps_its_place(awkward, opened):
    page = opened(awkward.lake)
    controls = page.locator("a, select, input, summary, button:enabled").filter(visible=True)
    page.evaluate("addEventListener('focusin', ({ target }) => (target.dataset.reached = ''))")
    for _ in range(controls.count() + 2):
        page.keyboard.press("Tab")
    assert controls.and_(page.locator(":not([data-reached])")).count() == 0
    for button, expected in [("#country-bars button", "country="), ("#months tbody button", "period=2017-07")]:
        page.focus(button)
        focused = page.evaluate("document.activeElement.id")
        page.keyboard.press("Enter")
        assert expected in page.url
        assert page.evaluate("document.activeElement.id") == focused


@pytest.mark.needs("axe-core")
def test_axe_finds_no_serious_fault(copy, tmp_path, opened):
    empty = lake_in(tmp_path / "empty")
    for lake in (copy, empty):
        write_notice(lake, ["A cause."])
    pages = [
        opened(copy.settings.home, width, view=view, period="2017")
        for view, width in zip(VIEWS, [1440, 390] * 2, strict=True)
    ]
    for page in [*pages, opened(empty.settings.home)]:
        page.add_script_tag(content=axe_script().read_text())
        found = page.evaluate(
            "axe.run({ preload: false, resultTypes: ['violations'] }).then((result) => result.violations)"
        )
        assert [
            (fault["id"], fault["nodes"][0]["html"]) for fault in found if fault["impact"] in ("serious", "critical")
        ] == []

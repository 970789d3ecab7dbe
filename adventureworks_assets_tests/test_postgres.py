import subprocess

import psycopg
import pytest

from adventureworks_assets_tests.support.figures import PUBLISHED_TOTALS, totals_in
from adventureworks_assets_tests.support.project import ROOT, sale
from adventureworks_assets_tests.support.servers import PASSWORD, kill, postgres, postgres_programs, wait_until

pytestmark = pytest.mark.needs("postgres")
TOTALS = "select sum(revenue), sum(profit), count(distinct order_number), count(*) from adventureworks.fact_sales"


@pytest.fixture
def url(project):
    with postgres() as project.settings["postgres_url"]:
        yield project.settings["postgres_url"]


def psql(url, sql):
    return subprocess.check_output([postgres_programs() / "psql", url, "-XAtc", sql], text=True).strip()


def shown(totals):
    return "|".join(map(str, totals))


def test_gives_the_published_figures_with_exact_types_and_keys(project, real_data, url):
    project.source = real_data / "aw2015"
    project.run()
    assert psql(url, TOTALS) == shown(PUBLISHED_TOTALS)
    assert psql(url, "select first_name from adventureworks.dim_customer where customer_key = 29483") == "JÉSUS"
    described = psql(url, r"\d adventureworks.fact_sales")
    assert "revenue|numeric(18,4)" in described and "order_date|date" in described
    kinds = "select string_agg(contype::text, '' order by contype) from pg_constraint where contype != 'n' and "
    assert psql(url, kinds + "conrelid = 'adventureworks.fact_sales'::regclass") == "fffp"


def test_only_changed_rows_are_written_and_only_its_own_schema(built, url):
    psql(url, "create table public.fact_sales as select 1 as mine")
    built.run()
    first = psql(url, "select distinct xmin::text from adventureworks.fact_sales")
    built.append("Sales_2016", sale("N1"))
    built.run()
    assert psql(url, f"select order_number from adventureworks.fact_sales where xmin::text != '{first}'") == "N1"
    built.edit("Customers", 1, "Occupation", "Pilot")
    built.cli("withdraw", built.file("Sales_2015").name)
    built.run()
    assert psql(url, TOTALS) == shown(built.totals())
    assert psql(url, "table public.fact_sales") == "1"


def test_a_publish_killed_midway_leaves_the_earlier_figures(built, url):
    built.run()
    before = psql(url, TOTALS)
    built.append("Sales_2016", sale("N1"))
    with psycopg.connect(url) as holder:
        holder.execute("lock table adventureworks.monthly_sales in share mode")
        process = built.start("adventureworks", "run")
        wait_until(lambda: psql(url, "select count(*) from pg_locks where not granted") == "1", "the publish to block")
        assert psql(url, TOTALS) == before
        kill(process)
    assert psql(url, TOTALS) == before
    built.run()
    assert psql(url, TOTALS) == shown(built.totals()) != before


def test_a_wrong_password_shows_nowhere(built, url):
    built.settings["postgres_url"] = url.replace(PASSWORD, "wrong-4711")
    message = built.refused()
    assert "authentication failed" in message and "wrong-4711" not in message
    assert not [path for path in built.lake.rglob("*") if path.is_file() and b"wrong-4711" in path.read_bytes()]


def test_dagster_keeps_its_runs_in_postgres_as_the_deployment_page_says(project, monkeypatch):
    page = (ROOT / "docs/deployment.md").read_text()
    (project.folder / "dagster.yaml").write_text(page.split("```yaml")[1].split("```")[0])
    succeeded = "select count(*) from runs where status = 'SUCCESS'"
    with postgres() as url:
        monkeypatch.setenv("DAGSTER_HOME", str(project.folder))
        monkeypatch.setenv("DAGSTER_POSTGRES_URL", url.replace("postgresql:", "postgresql+psycopg2:"))
        project.process("adventureworks", "run")
        assert psql(url, succeeded) == "1"
        project.append("Sales_2016", sale("N1"))
        project.settings["settle_seconds"] = 0
        daemon = project.start("dagster-daemon", "run", "-w", ROOT / "workspace.yaml", stdout=subprocess.DEVNULL)
        try:
            wait_until(lambda: psql(url, succeeded) == "2", "the sensor's run")
        finally:
            kill(daemon)
    assert project.totals() == totals_in(project.source)

"""What a table holds, as docs/architecture.md states it."""

import shutil

from adventureworks_assets.assets import bronze
from adventureworks_assets_tests.support.figures import totals_in
from adventureworks_assets_tests.support.project import read_rows, sale, write_rows

QUANTITY = "select order_quantity from gold.fact_sales where order_number = 'N1'"


def test_files_that_leave_and_copies_and_hidden_temporary_and_unrelated_files_change_nothing(built, clean_tables):
    built.file("Sales_2015").unlink()
    shutil.copy(built.file("Sales_2016"), built.source / "copy of sales.csv")
    for name in ("._x.csv", "~$x.csv", "x.csv.part", ".git/sales.csv"):
        built.deliver(name, sale("N1"))
    (built.source / "notes.csv").write_text("Topic,Note\nrain,yes\n")
    (built.source / "logo.png").write_bytes(bytes(range(256)) * 9)
    assert built.rebuilt_by() == set()
    output = built.run()
    assert all(part in output for part in ("notes.csv", "logo.png", "copy of sales.csv: it has the same content as"))
    assert built.tables() == clean_tables


def test_a_later_delivery_wins_with_a_warning(built):
    built.deliver("z/first.csv", sale("N1", quantity=1), sale("N2"))
    built.run()
    built.deliver("a/second.csv", sale("N1", quantity=5), sale("N2"))
    assert "a/second.csv overrules z/first.csv on 1 key, such as N1 1" in built.run()
    assert built.value(QUANTITY) == 5
    built.append("Sales_2015", sale("N3", "6/15/2015"))
    output = built.run()
    assert "a/second.csv overrules z/first.csv" in output.partition("Earlier corrections:")[2]
    assert "Warnings" not in output
    loaded = f"{built.value('select count(*) from silver.sales'):,}"
    # One added, one duplicate and one superseded.
    assert ["silver.sales", loaded, "1", "1", "1"] in [line.split() for line in output.splitlines()]


def test_inside_one_file_the_first_row_stays(built):
    built.append("Sales_2016", sale("N1", quantity=1), sale("N1", quantity=1), sale("N1", quantity=5))
    built.run()
    assert built.value(QUANTITY) == 1
    assert built.query("select source_file, source_line, row_text from quarantine.sales") == [
        (
            "AdventureWorks_Sales_2016.csv",
            len(read_rows(built.file("Sales_2016"))),
            "6/15/2016,1/20/2015,N1,200,11000,1,1,5",
        )
    ]


def test_an_order_line_in_two_years_stops_the_run_until_its_file_is_replaced(built):
    built.append("Sales_2016", sale("N1"))
    built.run()
    built.deliver("moved.csv", sale("N1", "6/15/2017"))
    message = built.refused()
    assert "AdventureWorks_Sales_2016.csv" in message and "moved.csv" in message
    write_rows(built.file("Sales_2016"), read_rows(built.file("Sales_2016"))[:-1])
    built.run()
    assert built.value("select order_year from gold.fact_sales where order_number = 'N1'") == 2017


def test_unknown_members_heal_when_their_row_arrives(built):
    where = "select customer_key, territory_key from gold.fact_sales where order_number = 'N1'"
    built.deliver("more.csv", sale("N1", customer=7, territory=77))
    assert "1 row kept under -1: customer_key is not in dim_customer" in built.run()
    assert built.query(where) == [(-1, -1)]
    built.append("Customers", [7, *read_rows(built.file("Customers"))[1][1:]])
    built.append("Territories", [77, "Far", "Away", "Asia"])
    assert "Warnings" not in built.run()
    assert built.query(where) == [(7, 77)]


def test_the_calendar_and_returns_are_optional(project, template):
    project.file("Returns").unlink()
    project.file("Calendar").unlink()
    project.run()
    assert project.totals() == template.totals()
    assert project.value("select count(*) from gold.dim_date") == 1096
    assert project.value("select count(*) from gold.fact_returns") == 0


def assert_waits_for_accept(project, cause):
    before = project.totals()
    # The first `--accept` answers nothing, since no run has shown the change.
    for options in (["--accept"], []):
        assert cause in project.refused("run", *options)
    assert project.totals() == before
    assert "--accept" in project.cli("status")
    project.run("--accept")
    accepted = project.totals()
    assert accepted != before
    project.run("--full")
    assert project.totals() == accepted


def test_a_replacement_that_loses_a_sale_waits(built):
    write_rows(built.file("Sales_2016"), read_rows(built.file("Sales_2016"))[:-1])
    assert_waits_for_accept(built, "keys of the one that it replaces")
    assert built.totals() == totals_in(built.source)


def test_files_that_arrive_together_and_disagree_wait_and_count_in_name_order(built):
    built.deliver("b.csv", sale("N1", quantity=2))
    built.deliver("a.csv", sale("N1", quantity=3))
    assert_waits_for_accept(built, "a.csv and b.csv arrived together and disagree")
    assert built.value(QUANTITY) == 2


def test_a_price_that_restates_sales_waits(built):
    sold = built.value("select min(product_key) from gold.fact_sales")
    built.edit("Products", sold - 199, "ProductPrice", "9999.5")
    assert_waits_for_accept(built, "would restate published sales")
    assert built.totals() == totals_in(built.source)


def test_sales_without_a_price_wait_and_heal(built):
    built.deliver("more.csv", sale("N1", product=9, quantity=2))
    assert_waits_for_accept(built, "product 9 has no price")
    built.append("Products", [9, 1, "AB-1", "Bike", "Big", 0, "NA", 0, 0, 1, "2.5"])
    built.run()
    assert built.value("select revenue from gold.fact_sales where product_key = 9") == 5


def test_consume_mode_deletes_what_is_safe_and_lets_a_name_add(project, template):
    project.settings["consume"] = "true"
    (project.source / "notes.txt").write_text("keep me")
    project.run()
    for order in ("N1", "N2"):
        project.deliver("daily.csv", sale(order))
        project.run()
    assert [path.name for path in project.source.iterdir()] == ["notes.txt"]
    assert project.totals()[3] == template.totals()[3] + 2


def test_in_consume_mode_a_return_to_earlier_content_counts(built, clean_tables):
    original = read_rows(built.file("Returns"))
    built.edit("Returns", 1, "ReturnQuantity", 5)
    built.run("--consume")
    write_rows(built.file("Returns"), original)
    built.run("--consume")
    assert built.tables() == clean_tables


def test_in_consume_mode_a_bad_delivery_is_withdrawn_by_its_number(built):
    built.settings["consume"] = "true"
    for quantity in ("x", 4):
        built.deliver("day.csv", sale("N1", quantity=quantity))
        assert "withdraw '#11'" in built.refused()
    built.cli("withdraw", "#11")
    assert built.value(QUANTITY) == 4


def test_consume_mode_keeps_a_file_that_changed_meanwhile(built, monkeypatch):
    built.deliver("daily.csv", sale("N1"))
    land = bronze.land
    monkeypatch.setattr(bronze, "land", lambda *a: (land(*a), built.deliver("daily.csv", sale("N2"))))
    built.run("--consume")
    assert "N2" in (built.source / "daily.csv").read_text()


def test_a_file_set_aside_for_deletion_is_handed_back_only_by_a_run(built):
    built.deliver(".adventureworks-consuming.daily.csv", sale("N1", quantity=7))
    built.cli("status")
    assert not (built.source / "daily.csv").exists()
    built.run()
    assert built.value(QUANTITY) == 7


def test_the_lake_is_never_its_own_source(built):
    bronze = sorted((built.lake / "bronze").rglob("*"))
    for source in (built.lake, built.lake / "bronze", built.lake / "silver/sales"):
        assert "the lake itself" in built.refused("run", "--consume", "--source", source)
    assert sorted((built.lake / "bronze").rglob("*")) == bronze


def test_a_cut_off_json_lines_file_stops_the_run(built):
    (built.source / "sales_2018.jsonl").write_text('{"OrderDate": "2018-06-15", "OrderNumber": "N1"}\n{"OrderDa')
    assert "sales_2018.jsonl" in built.refused()

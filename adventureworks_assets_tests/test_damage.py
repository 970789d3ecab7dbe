"""Damage to what the lake has derived, to its ledger and to bronze."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from deltalake import DeltaTable, write_deltalake

from adventureworks_assets.cli.main import adventureworks
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Commit, DataFile
from adventureworks_assets.lake.lake import LEDGER, LEDGER_COPY, Lake, load_settings
from adventureworks_assets.lake.records import Build, Partition
from adventureworks_assets.lake.upkeep import vacuum
from adventureworks_assets.lake.versions import readable_as_of, versions
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.mishaps import HARMS, derived_files, harm
from adventureworks_assets_tests.support.project import sale

TABLE = "gold/numbers"
SCHEMA = json.dumps({"type": "struct", "fields": [{"name": "n", "type": "long", "nullable": True, "metadata": {}}]})


def commit_numbers(lake, numbers):
    path = lake.scratch() / f"{numbers[0]}.parquet"
    pq.write_table(pa.table({"n": numbers}), path)
    key, ranges = str(path.relative_to(lake.settings.home)), {"n": (min(numbers), max(numbers))}
    build = Build(partitions={0: Partition(fingerprint=str(numbers), rows=len(numbers))}, run_id="", built_at=0)
    lake.tables.commit(
        TABLE, Commit(SCHEMA, None, [DataFile(key, 0, path.stat().st_size, len(numbers), ranges)], [], build)
    )


def keep_lines(path, lines):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[lines]))


LOG_HARMS = {
    **{how: lambda path, how=how: harm(path, how) for how in HARMS},
    "empty": lambda path: path.write_bytes(b""),
    "zeros": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}
ENTRY_HARMS = {
    "first line": lambda path: keep_lines(path, slice(1)),
    "two lines": lambda path: keep_lines(path, slice(2)),
    "no first line": lambda path: keep_lines(path, slice(1, None)),
    "other range": lambda path: path.write_text(path.read_text().replace('{\\"n\\": 4', '{\\"n\\": 9')),
}


@pytest.mark.parametrize("how", [*HARMS, "zeros"])
def test_damage_before_a_checkpoint_costs_only_the_versions_that_need_that_entry(tmp_path, how):
    lake = Lake(Settings(lake=str(tmp_path)))
    for version in range(12):
        commit_numbers(lake, [version])
    LOG_HARMS[how](tmp_path / TABLE / "_delta_log" / f"{5:020}.json")
    lake.tables.forget()
    assert [version.number for version in versions(lake.tables.get(TABLE))][:6] == [11, 10, 9, 8, 7, 6]
    assert readable_as_of(lake, TABLE, 10).rows == 1
    with pytest.raises(Refusal, match="its Delta log is damaged"):
        readable_as_of(lake, TABLE, 7)


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_table_with_any_damage_to_its_log_is_right_or_found_out_and_can_be_built_again(tmp_path, has_checkpoint):
    whole = Lake(Settings(lake=str(tmp_path / "whole")))
    for version in range(5):
        commit_numbers(whole, [10 * version, 10 * version + 1])
        if has_checkpoint and version == 2:
            DeltaTable(tmp_path / "whole" / TABLE).create_checkpoint()
    right, wrong = whole.tables.get(TABLE), []
    for entry in derived_files(tmp_path / "whole", "Delta log", TABLE):
        for how, spoil in (LOG_HARMS | (ENTRY_HARMS if entry.suffix == ".json" else {})).items():
            folder = shutil.copytree(tmp_path / "whole", tmp_path / f"{entry.name} {how}")
            spoil(folder / TABLE / "_delta_log" / entry.name)
            lake = Lake(Settings(lake=str(folder)))
            found = lake.tables.get(TABLE)
            if found and found.build == right.build and not lake.inspector.damage_in(found):
                listed = [(file.key, file.ranges) for file in found.data_files]
                wrong += [folder.name] * (listed != [(file.key, file.ranges) for file in right.data_files])
            commit_numbers(lake, [77])
            files = Lake(Settings(lake=str(folder))).tables.get(TABLE).files
            wrong += [f"{folder.name}, built again"] * (files != {0: [f"{TABLE}/77.parquet"]})
    assert wrong == []


def test_verify_names_each_damaged_file_and_one_run_rebuilds_all_but_bronze(built, clean_tables):
    built.run()
    assert "is whole" in built.cli("verify")
    kinds = "table file", "table file", "Delta log", "text copy", "warehouse", "dashboard"
    tables = "silver/sales", "gold/daily_sales", "gold/dim_customer", *[""] * 3
    files = [derived_files(built.lake, *pair)[0] for pair in zip(kinds, tables, strict=True)]
    for path, how in zip(files, HARMS * 2, strict=True):
        harm(path, how)
    causes = [files[0].name, files[1].name, "Delta log of gold/dim_customer", "warehouse.duckdb", "dashboard.html"]
    (built.lake / "_work/commits").mkdir(parents=True)
    (built.lake / "_work/commits/cut off.json").write_text('{"table": ')
    found = built.refused("verify")
    with built.active():
        said = CliRunner().invoke(adventureworks, ["run"], catch_exceptions=False).output
    assert [cause for cause in causes if cause not in found or cause not in said] == []
    assert "the text copy of" in found
    assert "again from bronze" in said
    assert built.tables() == clean_tables
    harm(next(built.lake.glob("bronze/returns/*/*")), "garbled")
    [problem] = built.refused("verify").splitlines()[1:]
    assert "Returns.csv: its bronze copy" in problem


def test_a_lost_empty_or_older_ledger_is_recovered_from_its_copy_or_stops_the_run(built):
    own, copy, settings = built.lake / LEDGER, built.lake / LEDGER_COPY, Settings(lake=str(built.lake))
    newest = own.read_bytes()
    older = json.dumps(json.loads(newest) | {"serial": 1, "deliveries": []}).encode()
    for lost in None, b"", b"{}", b"[]", newest[:-9], older:
        for path in own, copy:
            path.unlink() if lost is None else path.write_bytes(lost)
            with Lake(settings).lock() as lake:
                assert len(lake.ledger.deliveries) == len(json.loads(newest)["deliveries"])
                lake.save_ledger()
            assert own.read_bytes() == copy.read_bytes()
        for path in own, copy:
            path.unlink() if lost is None else path.write_bytes(lost)
        with pytest.raises(Refusal, match=r"The ledger.* (is lost or damaged|is older than)"), Lake(settings).lock():
            pass
        own.write_bytes(newest)
        copy.write_bytes(newest)


def test_what_other_delta_tools_do(built):
    built.settings["file_rows"] = 400
    built.deliver("more.csv", sale("N1"))
    built.run()
    tables = built.tables()
    assert DeltaTable(built.lake / "silver/sales").optimize.compact()["numFilesRemoved"]
    mart = built.lake / "gold/territory_performance"
    write_deltalake(mart, DeltaTable(mart).to_pyarrow_table(), mode="append")
    assert built.rebuilt_by() == {"gold.territory_performance"}
    assert built.tables() == tables
    assert "would contradict" in built.refused("table", "restore", "gold.fact_sales", "--version", 0)


def test_vacuum_spares_the_published_files_when_their_log_entries_have_expired(built, clean_tables):
    folder = built.lake / "silver/returns"
    for _ in range(2):
        DeltaTable(folder).optimize.z_order(["product_key"])
    DeltaTable(folder).create_checkpoint()
    for entry in sorted(folder.glob("_delta_log/*.json"))[:-1]:
        entry.unlink()
    with Lake(Settings(lake=str(built.lake))).lock() as lake:
        assert len(vacuum(lake, lake.tables.get("silver/returns"), hours=0)) == 1
    assert built.tables() == clean_tables


def test_a_copy_of_a_year_s_folder_inside_its_table_is_not_read(built):
    folder = built.lake / "gold/fact_sales"
    for copy in ("order_year=2015.bak", "order_year=2016/old"):
        shutil.copytree(folder / "order_year=2015", folder / copy)
    with built.active():
        lake = Lake(load_settings())
        assert lake.engine.table(lake.tables.get("gold/fact_sales")).count() == built.totals()[3]

"""The lake's Dagster instance: its storage, its upgrade and its retention."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import pytest
import yaml

from adventureworks_assets.automation.instance import dagster_home
from adventureworks_assets.automation.sqlite_storage import prune_runs
from adventureworks_assets.settings import Settings
from adventureworks_assets_tests.support.project import ROOT

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
DATABASES = "event_log.db", "history/runs.db", "schedules/schedules.db"
OLD_FILE = """# Mine.
telemetry:
  enabled: false

run_monitoring:
  poll_interval_seconds: 7

event_log_storage:
  module: adventureworks_assets.automation.event_log
  class: PooledSqliteEventLog
  config:
    base_dir:
      env: DAGSTER_HOME
"""
STOCK_FILE = OLD_FILE.replace("adventureworks_assets.automation.event_log", "dagster._core.storage.event_log").replace(
    "PooledSqliteEventLog", "ConsolidatedSqliteEventLogStorage"
)


@dg.asset(
    partitions_def=dg.StaticPartitionsDefinition(["2015", "2016"]), check_specs=[dg.AssetCheckSpec("a", asset="yearly")]
)
def yearly():
    return dg.MaterializeResult(metadata={"rows": 5}, check_results=[dg.AssetCheckResult(passed=False)])


@dg.asset(check_specs=[dg.AssetCheckSpec("b", asset="whole")])
def whole(context):
    context.log.info('It\'s "Zoë"')
    context.log_event(dg.AssetObservation("whole", tags={"dagster/data_version": "1"}))
    return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])


def build(instance, asset, year=None):
    return dg.materialize([asset], instance=instance, partition_key=year, run_config=QUIET).run_id


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", "")
    return Settings.load(lake=str(tmp_path / "Zoë's lake"))


def stock_instance(home, monkeypatch):
    home.mkdir(parents=True)
    (home / "dagster.yaml").write_text(STOCK_FILE)
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    return dg.DagsterInstance.get()


def test_the_databases_equal_dagsters_own_row_for_row(settings, tmp_path, monkeypatch):
    ours, stock = dagster_home(settings), tmp_path / "stock"
    with dg.DagsterInstance.from_config(str(ours)) as instance, stock_instance(stock, monkeypatch) as reference:
        runs = [build(instance, yearly, "2015"), build(instance, whole), build(instance, whole)]
        instance.report_runless_asset_event(dg.AssetMaterialization("yearly", partition="2016"))
        for passed in (True, False):
            evaluation = dg.AssetCheckEvaluation(dg.AssetKey("whole"), "b", passed=passed)
            instance.report_runless_asset_event(evaluation)
        for run_id in [*runs, ""]:
            for event in instance.all_logs(run_id):
                reference.event_log_storage.store_event(event)
    for database in DATABASES:
        for sql in (
            "select name, sql from sqlite_master where tbl_name != 'alembic_version' order by name",
            "select name from secondary_indexes order by name",
        ):
            assert query(ours / database, sql) == query(stock / database, sql)
        revision = "select * from alembic_version"
        assert query(ours / database, revision) == query(stock / "history/runs.db", revision)
    for table in ("event_logs", "asset_keys", "asset_event_tags", "asset_check_executions"):
        columns = query(stock / "event_log.db", f"select name from pragma_table_info('{table}')")
        sql = f"select {', '.join(name for (name,) in columns if name != 'create_timestamp')} from {table}"
        assert query(ours / "event_log.db", sql) == query(stock / "event_log.db", sql) != []


def test_a_creation_that_was_killed_is_taken_up_again(settings):
    home = dagster_home(settings)
    dg.DagsterInstance.from_config(str(home)).dispose()
    for database in DATABASES:
        query(home / database, "drop table alembic_version")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert instance.get_run_by_id(build(instance, whole)).is_success
        instance.upgrade()


def test_an_old_home_keeps_its_runs_and_edits(settings, monkeypatch):
    home = settings.home / "_dagster"
    with stock_instance(home, monkeypatch) as instance:
        run_id = build(instance, whole)
    (home / "dagster.yaml").write_text(OLD_FILE + "retention: {schedule: {purge_after_days: 3}}")
    assert dagster_home(settings) == home
    migrated = (home / "dagster.yaml").read_text()
    assert migrated.startswith("# Mine.")
    with dg.DagsterInstance.get() as instance:
        assert instance.get_run_by_id(run_id).is_success
        assert instance.get_latest_materialization_event(whole.key).run_id == run_id
        assert (instance.run_monitoring_poll_interval_seconds, instance.keep_runs) == (7, 200)
        assert instance.get_settings("retention") == {"schedule": {"purge_after_days": 3}}
    dagster_home(settings)
    assert (home / "dagster.yaml").read_text() == migrated
    (home / "dagster.yaml").write_text(OLD_FILE)
    dagster_home(settings)
    assert yaml.safe_load((home / "dagster.yaml").read_text())["retention"]["schedule"] == {"purge_after_days": 90}


def keeping_two_runs(home):
    file = home / "dagster.yaml"
    file.write_text(file.read_text().replace("keep_runs: 200", "keep_runs: 2"))
    return dg.DagsterInstance.from_config(str(home))


def test_pruning_keeps_the_latest_results_and_stops_the_growth(settings):
    home = dagster_home(settings)

    def rows():
        tables = [(file, "select name from sqlite_master where type = 'table'") for file in DATABASES]
        names = [(file, name) for file, sql in tables for (name,) in query(home / file, sql)]
        return {name: query(home / file, f"select count(*) from {name}") for file, name in names}

    with keeping_two_runs(home) as instance:
        latest = [build(instance, yearly, year) for year in ("2015", "2015", "2016")][1:]
        waiting = instance.add_run(dg.DagsterRun("refresh")).run_id
        instance.report_runless_asset_event(dg.AssetMaterialization("outside"))
        sizes = []
        for _ in range(3):
            recent = [
                build(instance, whole.with_attributes(group_names_by_key={whole.key: f"g{len(sizes)}"}))
                for _ in range(3)
            ]
            (home / "storage" / recent[0]).mkdir(parents=True, exist_ok=True)
            assert prune_runs(instance) > 0
            assert set(instance.get_run_ids()) == {*latest, waiting, *recent[1:]}
            assert not (home / "storage" / recent[0]).exists()
            sizes.append(rows())
        assert sizes[0] == sizes[1] == sizes[2]
        assert prune_runs(instance) == 0
        assert instance.get_materialized_partitions(yearly.key) == {"2015", "2016"}
        assert len(instance.fetch_materializations(dg.AssetKey("outside"), 5).records) == 1


def test_old_events_without_a_run_go_but_for_the_latest(settings):
    with keeping_two_runs(dagster_home(settings)) as instance:
        for number in range(3):
            instance.report_runless_asset_event(dg.AssetMaterialization("outside", metadata={"number": number}))
        for _ in range(3):
            build(instance, whole)
        with closing(sqlite3.connect(Path(instance.root_directory, "event_log.db"))) as connection, connection:
            connection.execute("update event_logs set timestamp = datetime(timestamp, '-1 day') where run_id = ''")
        prune_runs(instance)
        [record] = instance.fetch_materializations(dg.AssetKey("outside"), 5).records
        assert record.asset_materialization.metadata["number"].value == 2


def test_a_users_own_home_is_never_pruned(settings, tmp_path):
    with keeping_two_runs(dagster_home(settings).rename(tmp_path / "mine")) as instance:
        runs = {build(instance, whole) for _ in range(3)}
        assert (prune_runs(instance), set(instance.get_run_ids())) == (0, runs)


def test_the_checkouts_file_names_the_same_instance_class(settings):
    files = ROOT / "dagster.yaml", dagster_home(settings) / "dagster.yaml"
    checkout, lake = (yaml.safe_load(file.read_text())["instance_class"] for file in files)
    assert checkout == lake

"""The Spark IO manager: frames from the lake's Delta tables, and frames into them by write, audit, publish."""

from typing import Any

import dagster as dg
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.metadata import stored_metadata, year_metadata
from adventureworks_assets.assets.steps import evaluation, failing_cleanly
from adventureworks_assets.assets.table import Table, is_frame, naming_its_file
from adventureworks_assets.build.auditing import stored
from adventureworks_assets.build.fingerprints import partition_of
from adventureworks_assets.build.plan import Plan, Work
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.build.write import write_table
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.engine import in_partitions
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import REST
from adventureworks_assets.quality.checks import ChecksFailed
from adventureworks_assets.sources.reading.layout import YEAR


class SparkIOManager(dg.ConfigurableIOManager):
    """Loads the partitions asked for as a Spark frame. Stores a frame in Delta, if it passes its table's checks."""

    lake: dg.ResourceDependency[Lake]
    plan: dg.ResourceDependency[Plan]

    def load_input(self, context: dg.InputContext) -> DataFrame:
        lake, years = self.lake, self.lake.settings.years
        layer, name = _place(context.asset_key)
        table = self.plan.project[name]
        # Rows outside the years go with any partition, and so do years without a delivery.
        asked = {REST, *self.plan.empty_years}
        if context.has_asset_partitions:
            asked.update(map(int, context.asset_partition_keys))
        with failing_cleanly():
            lake.engine.start()
            if layer == "bronze":
                text = self.plan.delivered.text(name, lake.ledger.counting(name))
                return text.where(in_partitions(F.col(YEAR), asked, years)) if table.year_column else text
            snapshot = stored(lake, f"{layer}/{name}")
            files = [file for file in snapshot.data_files if partition_of(table, file.year, years) in asked]
            return lake.engine.table(snapshot, files)

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        lake, plan = self.lake, self.plan
        layer, name = _place(context.asset_key)
        table = plan.project[name]
        # Only the step's context takes metadata for a single partition.
        step = dg.AssetExecutionContext.get()
        with failing_cleanly(plan):
            if work := plan.work_for(table):
                self._write(step, table, _as_rows(obj, work), context.run_id)
            snapshot = stored(lake, f"{layer}/{name}")
            context.add_output_metadata(stored_metadata(lake, plan, table, snapshot))
            for year in context.asset_partition_keys if context.has_asset_partitions else ():
                step.add_asset_metadata(year_metadata(lake, plan, table, snapshot, int(year)), context.asset_key, year)

    def _write(self, step: dg.AssetExecutionContext, table: Table, rows: Replace | Append, run_id: str) -> None:
        try:
            with naming_its_file(table):
                write_table(self.lake, self.plan, table, rows, run_id)
        except ChecksFailed as failed:
            # The step ends here, and cannot yield them any more. A plain asset has declared none of them.
            for check in failed.checks if table.transform else ():
                step.instance.report_runless_asset_event(evaluation(table.key, check.comparing(run_id=run_id)))
            raise


def _as_rows(value: Any, work: Work) -> Replace | Append:
    """A plain frame replaces the partitions that are to be built."""
    if isinstance(value, Replace | Append):
        return value
    if is_frame(value):
        return Replace({frozenset(work.fingerprints): value})
    raise Refusal(
        f"The asset returned a {type(value).__name__}, and only a Spark frame can be stored. Make one with "
        "`lake.engine.spark`, or annotate the function with `-> None` if it is to store nothing."
    )


def _place(key: dg.AssetKey) -> tuple[str, str]:
    """Its layer and name. A plain asset without a prefix is kept in gold."""
    return key.path[0] if len(key.path) > 1 else "gold", key.path[-1]

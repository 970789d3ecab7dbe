"""The lake as a Dagster resource, and the Spark IO manager for all three layers."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import dagster as dg
from pydantic import Field
from pyspark.sql import DataFrame

from adventureworks_assets.orchestration.metadata import stored_metadata
from adventureworks_assets.orchestration.steps import failing_cleanly
from adventureworks_assets.pipeline.draft import Draft
from adventureworks_assets.pipeline.run import EVERY_HOLD, Options, Run
from adventureworks_assets.settings import Settings


class LakeConfig(dg.Config):
    accept: bool = Field(default=False, description="Accept the changes that stopped an earlier run.")
    full: bool = Field(default=False, description="Rebuild from bronze, also what is current.")
    settled_only: bool = Field(default=False, description="Leave files that may still be growing for a later run.")


def build_resources(settings: Settings, held: Run | None) -> dict[str, Any]:
    """With `held`, the caller already has the lake's turn.

    The settings are not resource configuration, which Dagster stores and shows: they hold secrets.
    """

    @dg.resource(config_schema=LakeConfig.to_config_schema())
    def lake(context: dg.InitResourceContext) -> Iterator[Run]:
        """Holds the lake's turn for the length of a run, so that runs which overlap follow one another."""
        config = LakeConfig(**context.resource_config)
        options = Options(config.full, EVERY_HOLD if config.accept else frozenset(), config.settled_only)
        assert context.log
        with nullcontext(held) if held else Run.start(settings, options, context.log.info) as run:
            yield run

    @dg.io_manager(required_resource_keys={"lake"}, description=SparkIOManager.__doc__)
    def io_manager(context: dg.InitResourceContext) -> SparkIOManager:
        return SparkIOManager(context.resources.lake)

    return {"lake": lake, "io_manager": io_manager}


class SparkIOManager(dg.IOManager):
    """Loads any layer as a Spark frame, and commits a step's audited files to Delta."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def load_input(self, context: dg.InputContext) -> DataFrame:
        layer, name = context.asset_key.path
        with failing_cleanly(self._run, None):
            if layer != "bronze":
                return self._run.table_frame(f"{layer}/{name}")
            contract = self._run.contract(self._run.planner().catalog[name])
            return self._run.text_frame(contract, self._run.lake.ledger.current(name))

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if isinstance(obj, Draft):
            key = context.asset_key.to_user_string()
            with failing_cleanly(self._run, key):
                obj.publish(self._run)
                context.add_output_metadata(stored_metadata(self._run, key))

"""The steps of a run, free of Dagster: survey the source, plan, land, build and publish."""

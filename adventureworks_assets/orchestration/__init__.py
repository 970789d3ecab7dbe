"""The pipeline as Dagster assets, checks, a resource and an IO manager."""

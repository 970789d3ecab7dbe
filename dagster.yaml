# Read by `dagster dev` and `dagster asset materialize` in this folder when DAGSTER_HOME is not set.
telemetry:
  enabled: false

nux:
  enabled: false

run_monitoring:
  enabled: true

# Steps log through Dagster, so capturing the process's output as well would only cost time.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Dagster's own SQLite databases, written several times as fast.
instance_class:
  module: adventureworks_assets.automation.sqlite_storage
  class: SqliteInstance

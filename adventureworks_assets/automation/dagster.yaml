telemetry:
  enabled: false

nux:
  enabled: false

# Ends a run that passes its time limit.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30

# Steps log through Dagster, so capturing the process's output as well would only cost time.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Dagster's own SQLite databases, written several times as fast.
instance_class:
  module: adventureworks_assets.automation.sqlite_storage
  class: SqliteInstance

# Older runs are deleted, except those that hold the latest result of an asset, partition or check.
keep_runs: 200

retention:
  sensor:
    purge_after_days: {skipped: 1, failure: 30, success: 30, started: 30}
  schedule:
    purge_after_days: 90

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

event_log_storage:
  module: adventureworks_assets.automation.event_log
  class: PooledSqliteEventLog
  config:
    base_dir:
      env: DAGSTER_HOME

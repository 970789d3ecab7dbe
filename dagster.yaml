# Read by `dagster dev` and `dagster asset materialize` in this folder when DAGSTER_HOME is not set.
telemetry:
  enabled: false

nux:
  enabled: false

run_monitoring:
  enabled: true

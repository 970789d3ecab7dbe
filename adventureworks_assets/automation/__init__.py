"""The job, the sensors and the schedules that keep a lake current."""

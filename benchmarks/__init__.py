"""Whole processes, timed in turn beside the peers. docs/performance.md has the method and the figures."""

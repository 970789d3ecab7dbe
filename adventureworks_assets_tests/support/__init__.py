"""What tests and benchmarks share: a project to drive, servers on loopback, and expected figures."""

"""The plan, and one table's write, audit and publish."""

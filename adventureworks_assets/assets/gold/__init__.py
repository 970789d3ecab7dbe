"""The star schema and the marts. A function names its input tables by its parameters."""

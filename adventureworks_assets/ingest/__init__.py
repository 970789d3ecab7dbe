"""From source files to deliveries: what is new, which rows count, and which changes wait."""

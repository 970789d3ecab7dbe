"""The `adventureworks` command: parsing and printing. Each command imports what it needs, so `--help` is instant."""

"""What is stored and how: the ledger, Delta commits, the engine, and the records of what was built."""

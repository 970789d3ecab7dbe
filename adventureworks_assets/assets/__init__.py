"""The assets. Each file in `silver` and `gold` holds one contract and one pure transformation."""

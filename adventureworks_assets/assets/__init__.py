"""The tables. Each file holds one contract and one pure transformation; `catalog` finds them."""

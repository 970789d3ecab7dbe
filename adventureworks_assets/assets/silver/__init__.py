"""Typed tables. Casting, quarantine and duplicates follow from the contract; a function only adds columns."""

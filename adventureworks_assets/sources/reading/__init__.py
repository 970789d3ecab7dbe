"""Turning a file, as people save it, into rows of text. No engine is needed here."""

"""A seeded sample in the format of the 2015 edition, quirks included."""

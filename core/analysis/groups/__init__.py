"""A study's results: sums for each section, values for each animal, and groups compared."""

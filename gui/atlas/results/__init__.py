"""The page of a study's results: its table, plots, heat maps and figures."""

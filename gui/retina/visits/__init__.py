"""The Visits page: all of one eye's pictures and scans, through time."""

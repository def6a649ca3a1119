"""Synthetic scans, for the example and for tests."""

"""Comparing the pictures and scans of one eye, within a visit and between visits."""

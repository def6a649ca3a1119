"""Specimens, subjects, series and point sets."""

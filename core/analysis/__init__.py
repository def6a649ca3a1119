"""Measuring what lies on registered images. The exports write the results."""

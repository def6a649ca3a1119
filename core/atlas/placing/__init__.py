"""Placing one section, and judging the result."""

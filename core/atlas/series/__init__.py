"""Placing one specimen's sections together."""

"""Telling tissue from the slide."""

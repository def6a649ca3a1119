"""Bringing other programs' outlines into a project."""

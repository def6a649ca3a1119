"""Sections as other programs' files."""

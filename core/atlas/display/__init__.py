"""Cuts of the atlas, their outlines, and their likeness to a section."""

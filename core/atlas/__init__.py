"""Placing a section in a 3D atlas."""

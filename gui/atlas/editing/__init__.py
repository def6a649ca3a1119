"""Placing sections, and correcting their placements."""

"""Transforms, fuzzy warps and landmarks, shared by both tabs."""

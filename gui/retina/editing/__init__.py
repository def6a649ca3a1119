"""Correcting a registration and an eye's anatomy."""

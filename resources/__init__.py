"""Trained weights with their model cards, and icons."""

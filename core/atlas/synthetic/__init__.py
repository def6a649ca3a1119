"""Synthetic sections of any atlas, for training and for tests."""

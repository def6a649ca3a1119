"""Vessel maps, and the network that makes them."""

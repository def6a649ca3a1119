"""Registering an OCT volume to a fundus photograph."""

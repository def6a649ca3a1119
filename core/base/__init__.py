"""Errors, progress, files, caches and parallel work. It knows nothing of sections or eyes."""

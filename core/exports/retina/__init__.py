"""Exports of eyes."""

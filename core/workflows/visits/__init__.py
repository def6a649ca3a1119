"""Joining all of an eye's images, from every visit, into one frame."""

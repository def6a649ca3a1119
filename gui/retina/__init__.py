"""The Retina tab."""

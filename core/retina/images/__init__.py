"""The images of one eye that a registration works on."""

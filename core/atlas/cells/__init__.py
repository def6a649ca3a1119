"""Finding cells and measuring stain in a picture."""

"""Finding cells in images and in a project, and measuring their stains."""

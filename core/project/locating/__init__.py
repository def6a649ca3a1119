"""Finding the item and the pixel of each of a user's points."""

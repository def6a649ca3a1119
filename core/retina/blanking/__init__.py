"""Finding burnt-in text, and all else that is not retina."""

"""The atlas paper's experiment, on any atlas: distance and pitch from an image and its labels."""

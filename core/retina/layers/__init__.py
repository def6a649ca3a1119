"""The retina's boundaries in OCT: finding them, correcting them, and the RNFL around the disc."""

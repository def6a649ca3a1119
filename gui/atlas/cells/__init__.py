"""Finding, showing and correcting cells, and thresholding stains."""

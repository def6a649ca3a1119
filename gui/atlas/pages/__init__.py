"""The panels beside and under the images."""

"""What is rebuilt in 3D from one specimen's sections: tracks, outlined sites and domains."""

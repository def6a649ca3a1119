"""The results' views of what is rebuilt in 3D: the scene, tracks, sites and domains."""

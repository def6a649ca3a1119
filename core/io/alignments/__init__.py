"""The files of QuickNII, VisuAlign and DeepSlice."""

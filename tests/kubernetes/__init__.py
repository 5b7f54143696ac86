"""The chart and the image, tried on a real API server and as local processes."""

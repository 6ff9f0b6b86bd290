"""Each module here has a list, CASES, which the runner finds by itself."""

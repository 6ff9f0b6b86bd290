"""One folder for each package that muster reaches into; see imports.py."""

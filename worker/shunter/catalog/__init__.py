"""Scene files and importers."""

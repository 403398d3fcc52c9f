"""Rasters, vectors and tables in and out, and the frame that hides coordinate systems."""

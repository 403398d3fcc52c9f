"""Matching an image or lines to a map."""

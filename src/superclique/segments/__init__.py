"""Segments: their geometry, a spatial index, and the linework of a map."""

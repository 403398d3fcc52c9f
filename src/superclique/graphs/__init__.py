"""Matching of networkx graphs by attributes, positions and structure."""

"""Matching by attributes and arcs, where positions are absent or only say which nodes are neighbours."""

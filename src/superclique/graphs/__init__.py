"""Matching networkx graphs."""

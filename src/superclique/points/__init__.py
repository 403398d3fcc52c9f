"""Bayesian matching of point sets."""

"""Simulated scenes with known truth, and the experiments that run on them."""

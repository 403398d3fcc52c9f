"""Votes, transforms and the warp."""

"""Perceptual grouping: which lines meet, continue one another, or run side by side."""

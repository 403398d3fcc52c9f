"""Segment geometry and perceptual relations."""

"""Classifying point sets and image chips against a catalogue."""

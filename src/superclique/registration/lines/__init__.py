"""Registering one set of segments to another."""

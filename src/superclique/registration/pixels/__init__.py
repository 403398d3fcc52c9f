"""Registering an image by the pixels under the map."""

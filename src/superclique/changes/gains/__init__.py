"""Lines that the data shows and the map lacks."""

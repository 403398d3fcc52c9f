"""The line layer of a match: from two sets of segments to a warp and pairs."""

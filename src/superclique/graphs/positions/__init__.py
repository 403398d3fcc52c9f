"""Matching by position, under an unknown rotation, scale and smooth warp.

`search` finds a first patch of pairs (`patches`, `beam`) and spreads it over the graph (`growth`). `placed`
is the unary model with which the engine then refits the `warp`. Small graphs that stay in doubt go to
`sampling`.
"""

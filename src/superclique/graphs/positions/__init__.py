"""Matching by position. `contest` runs the starts in turn, and `choice` weighs where they ended.

In the plane, `planar` matches under a local warp, which is `kriging` through the matched nodes. `search`
finds a first patch of pairs (`patches`, `beam`) and grows it, `placed` is the unary model with which the
engine refits the warp, and small graphs that stay in doubt go to `sampling`.

In the plane and in space, `drift` matches under one global `motion`, from those matches or from its own
`starts`, `figures` and `annealing`. `piecewise` fits such motions to the final pairs, for the caller's
points.
"""

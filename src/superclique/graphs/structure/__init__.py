"""Matching by attributes and arcs, where positions are absent or only say which nodes are neighbours.

`routes` chooses the way and judges the result. Regrouped graphs go to the engine (`relational`). Given edges
are first tried as `exact` copies. Otherwise `search` starts from the engine or from a `dense` table, and a
`chain` under the likelihood of the `edges` gives the `posterior`.
"""

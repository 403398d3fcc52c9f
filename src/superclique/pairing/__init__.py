"""Which line is which: the lines' unary model and moves, for the engine."""

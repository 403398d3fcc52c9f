"""Which line is which: the lines' unary model, their supercliques, and the rounds that join them."""

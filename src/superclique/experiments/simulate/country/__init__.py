"""Whole countryside: hedges that have a height, among roads, woods and bare borders, over many dates."""

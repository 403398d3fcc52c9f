"""How the data lies on the map: proposals, then one fit, one verdict, one coverage and one accuracy."""

"""Trees to and from LightGBM's own formats."""

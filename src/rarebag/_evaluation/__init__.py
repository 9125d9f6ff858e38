"""Check probabilities and compare ways of getting them."""

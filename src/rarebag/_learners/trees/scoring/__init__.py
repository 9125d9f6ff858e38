"""Score and explain fitted trees, without LightGBM where that is faster."""

"""Fit LightGBM members."""

"""What `derive_features=True` adds: pairs of columns, parts of dates and projections."""

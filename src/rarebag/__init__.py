"""Fast, calibrated prediction of rare events."""

"""Splits, metrics, calibration, intervals and importances. Nothing here knows of a search."""

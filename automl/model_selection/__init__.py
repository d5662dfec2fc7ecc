"""Splits, metrics, calibration, baselines and intervals. Nothing here knows of a search."""

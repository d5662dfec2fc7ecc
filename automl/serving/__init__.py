"""Saves, loads and exports models, and predicts in batches or over REST."""

"""Compares new rows with those that a model learned from: drift, and a worse score."""

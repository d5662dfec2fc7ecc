"""Compares a new classifier or regressor with the champion, on rows that neither learned from."""

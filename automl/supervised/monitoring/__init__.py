"""Scores a classifier or a regressor on a test file or on new rows, leaving out those it knows."""

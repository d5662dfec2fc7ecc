"""Finds groups of rows in a table without a target, and judges whether they are real."""

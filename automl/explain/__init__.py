"""Permutation importance, partial dependence and Shapley values."""

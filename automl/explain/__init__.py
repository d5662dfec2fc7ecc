"""Permutation importance, partial dependence, and the background of Shapley values."""

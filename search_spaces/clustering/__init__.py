"""The search spaces of `automl cluster`, one for each family."""

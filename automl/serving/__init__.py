"""Saving, loading and exporting a model, and serving it or MLflow's web interface."""

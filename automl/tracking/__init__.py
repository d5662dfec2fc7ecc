"""The MLflow record of a search, and the registry. No other package imports MLflow."""

"""MLflow runs and the model registry: finding the store, writing to it and reading it back."""

"""What every search logs to MLflow, and how one is found again to resume, extend or clean."""

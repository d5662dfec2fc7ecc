"""What a search or a clustering logs to MLflow, and how an unfinished one is found again."""

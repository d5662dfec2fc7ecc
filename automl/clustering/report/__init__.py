"""The result of a clustering, its summary and its report."""

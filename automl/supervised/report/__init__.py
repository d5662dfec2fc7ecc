"""The result of a search, its summary, its plots and the sections of its report."""

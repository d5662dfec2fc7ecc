"""The steps of a clustering, from its brief to its report."""

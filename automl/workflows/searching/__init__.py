"""The steps of a search, from its brief to its result."""

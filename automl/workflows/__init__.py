"""The life cycle that all kinds of problem share, and the workflows that use their models."""

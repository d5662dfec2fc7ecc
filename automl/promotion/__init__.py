"""Registers versions, moves the alias champion, and says why a version is or is not in use."""

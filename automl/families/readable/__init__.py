"""Fitted models written out for people, in the user's column names and units."""

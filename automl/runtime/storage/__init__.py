"""Reads a saved model back from arrays, our own records and each booster's native file.

`automl.serving.records` writes them.
"""

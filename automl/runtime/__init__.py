"""All that a saved model needs, and nothing else.

Every registered model carries the modules that it needs, under another package's name. So their
imports of each other are relative, and they import nothing else of automl.
"""

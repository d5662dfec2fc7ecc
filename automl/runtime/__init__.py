"""All that a saved model needs, and nothing else.

Every registered model carries a copy of this package under another name, so its modules import
each other relatively and never import the rest of automl.
"""

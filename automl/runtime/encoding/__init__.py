"""Preprocessing: from a table's columns to the matrix that a learner sees.

`transformer.py` has the interface of a step, `options.py` lists the steps, and `encoder.py` runs
them. Everything is fitted on training rows alone.
"""

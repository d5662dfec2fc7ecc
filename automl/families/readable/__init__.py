"""Fitted models written out for people, in the user's column names and units."""

from typing import TypeAlias

import pandas as pd

# By file name: a table, or plain text.
Pages: TypeAlias = dict[str, pd.DataFrame | str]

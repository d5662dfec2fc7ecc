"""What a readable family is given to write its model out, and what it hands back."""

from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from automl.runtime.member import Member
from automl.runtime.schema import Schema
from automl.runtime.target import Target

# By file name: a table, or plain text.
Pages: TypeAlias = dict[str, pd.DataFrame | str]


@dataclass(frozen=True)
class Reading:
    member: Member
    schema: Schema
    target: Target

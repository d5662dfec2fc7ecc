"""What the three gradient boosting libraries have in common."""

from automl.families.family import Size
from automl.families.stopping import Rounds
from automl.runtime.encoding.options import Encoding
from automl.spaces.space import Params

ROUNDS = Rounds(most=2000, patience=50, growth=0.5)
STEP = 5  # rounds between looks at the validation loss
ENCODING = Encoding(categories="native", scaling="none", impute=False)


def likely_rounds(params: Params, size: Size) -> float:
    """Smaller steps and more rows both put off the round where early stopping ends a fit."""
    best = 6 * (size.rows / 1000) ** ROUNDS.growth / params.get("learning_rate", 0.1)
    return float(min(best + ROUNDS.patience, ROUNDS.most))

"""What the three gradient boosting libraries have in common."""

from collections.abc import Container
from functools import partial

from automl.families.family import Family, Sample
from automl.families.stopping import Rounds
from automl.runtime.encoding.options import Encoding
from automl.spaces import rules
from automl.spaces.space import Params

ROUNDS = Rounds(most=2000, patience=50, growth=0.5)
STEP = 5  # rounds between looks at the validation loss
ENCODING = Encoding(categories="native", scaling="none", impute=False)
SEED_NOISE = 0.015  # a judgement: row and column sampling matter less than a network's start
family = partial(
    Family,
    encoding=ENCODING,
    rounds=ROUNDS,
    takes_loss=True,
    threaded=True,
    time_growth=1.15,  # more rows make each round longer, and call for more rounds
    seed_noise=SEED_NOISE,
)

_BY_EARLY_STOPPING = rules.refused("early stopping on the inner folds sets the number of rounds")
_ROUNDS_NAMES = (
    "n_estimators iterations num_boost_round num_trees num_iterations early_stopping_rounds "
    "od_type od_wait od_pval use_best_model"
)
PARAMETERS = {
    **dict.fromkeys(_ROUNDS_NAMES.split(), _BY_EARLY_STOPPING),
    "learning_rate": rules.POSITIVE,
    "categories": rules.one_of("native", "one_hot", "target"),
    "impute": rules.SWITCH,
}
ADDITIVE = "early stopping needs a booster that leaves its earlier trees as they are"


def for_native_categories(rule: rules.Rule) -> rules.Rule:
    return rule.only_with("categories", "native", default=ENCODING.options["categories"])


def relative_rounds(params: Params) -> float:
    """Smaller steps put off the round where early stopping ends a fit. Its patience stays."""
    return float(params.get("learning_rate", 0.1) ** -0.8)


def for_task(params: Params, sample: Sample, loss: Params, metrics: Container[str] = ()) -> Params:
    """`params` with the task's `loss` option, and an `eval_metric` only if it is among `metrics`.

    A classifier always takes the task's loss, since its rows may hold only two of several classes.
    So does a learner of a deviance or of quantiles, whose outputs mean something else.
    """
    if sample.loss.power or sample.task.quantiles:
        params, metrics = params | loss, ()
    options = params | loss if sample.task.is_classification else loss | params
    return {k: value for k, value in options.items() if k != "eval_metric" or value in metrics}

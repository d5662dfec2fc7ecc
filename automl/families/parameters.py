"""Rules for the parameters that several learners have, and why some of them are refused."""

from automl.messages import message
from automl.spaces import rules

BALANCED = rules.by_task(dict.fromkeys(("binary", "multiclass"), rules.one_of("balanced", None)))
CENTRED = "learners see a centred target; for a skewed one, set log_target or another metric"
NETWORK = {"learning_rate": rules.POSITIVE, "dropout": rules.numbers(0, 0.99)}

_REASONS = {
    "it refers to columns by position. Name them in " + message("{monotone}"): (
        "monotone_constraints monotonic_cst"
    ),
    "it refers to columns by position, and they are encoded and reordered in every fit": (
        "interaction_constraints feature_weights feature_types "
        "cat_features text_features ignored_features categorical_feature"
    ),
    message("this learner takes no weights of classes, only those of rows from {weight}"): (
        "class_weight class_weights auto_class_weights scale_pos_weight is_unbalance priors"
    ),
    message("{jobs} sets the cores, which the search divides among its fits"): (
        "n_jobs nthread num_threads thread_count"
    ),
    message("{seed} seeds every fit"): "random_state random_seed seed",
    "it would change no prediction": (
        "verbose verbosity silent logging_level importance_type oob_score warm_start"
    ),
}
# A family's own rule for one of these names comes first.
REFUSED = {
    name: rules.refused(reason) for reason, names in _REASONS.items() for name in names.split()
}

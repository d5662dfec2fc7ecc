"""Nearest neighbours."""

from sklearn.neighbors import NearestNeighbors

from automl.families.family import Family, Sample, Trained
from automl.families.stopping import EarlyStopping
from automl.runtime.encoding.options import Encoding
from automl.runtime.predictors import NeighbourVote, as_points
from automl.spaces import rules
from automl.spaces.space import Params

# Every algorithm can search by the first metrics, and only brute force by the others.
TREE_METRICS = ("minkowski", "euclidean", "l2", "manhattan", "l1", "cityblock", "chebyshev")
OTHER_METRICS = ("pearson", "cosine", "correlation", "sqeuclidean", "canberra", "braycurtis")
PARAMETERS = {
    "metric": rules.one_of(*TREE_METRICS, *OTHER_METRICS),
    "p": rules.numbers(1).only_with("metric", "minkowski", default="minkowski"),
    "algorithm": rules.one_of("auto", "brute", "kd_tree", "ball_tree").only_with(
        "metric", *TREE_METRICS, default="minkowski"
    ),
    "leaf_size": rules.COUNT,
}


def train(params: Params, sample: Sample, stopping: EarlyStopping) -> Trained:
    options = {**params, "n_neighbors": min(params.get("n_neighbors", 5), len(sample.y))}
    by_distance = options.pop("weights", "uniform") == "distance"
    if pearson := options.get("metric") == "pearson":
        options["metric"] = "sqeuclidean"
    vote = NeighbourVote(
        NearestNeighbors(**options).fit(as_points(sample.matrix, pearson)),
        sample.y,
        sample.weights_or_ones,
        sample.task.n_classes,
        by_distance,
        pearson,
    )
    return lambda rounds: vote


KNN = Family(
    name="knn",
    kind="kernel",
    description="Nearest neighbours, by Euclidean, Manhattan or Pearson distance",
    train=train,
    time_growth=2.0,
    parameters=PARAMETERS,
    encoding=Encoding(screen_rare=True),
    max_rows=20_000,
    keeps_rows=True,
    portable=False,
)

"""A forecast on a Dask cluster."""

import pandas as pd
import pytest

import automl


def test_a_cluster_finds_what_local_workers_find(shops, store):
    distributed = pytest.importorskip("distributed")
    options = {"time": "week", "series": "shop", "horizon": 4, "families": "ets,lightgbm"}
    options |= {"trials": 2, "tracking_uri": store}
    here = automl.forecast(shops(), "units", name="here", jobs=1, **options)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address
        there = automl.forecast(shops(), "units", name="there", cluster=address, **options)
    assert there.estimate == here.estimate
    pd.testing.assert_frame_equal(there.forecast, here.forecast, check_exact=True)

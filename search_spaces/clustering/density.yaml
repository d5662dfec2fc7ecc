min_cluster_share:  # The least share of the rows in a cluster.
  {type: float, low: 0.01, high: 0.25, log: true, default: 0.03}
min_samples: {type: int, low: 1, high: 40, log: true, default: 5}
columns: {type: choice, values: [all, lumpy, numbers]}
scaling: {type: choice, values: [standard, robust, minmax, none]}
pca: {type: choice, values: [0, 1, 2, 3, 5, 10, 20]}  # Components to keep; 0 for no PCA.
whiten: {type: choice, values: [false, true]}

portfolio:
  - {params: {}}
  - {tier: 2, params: {columns: lumpy, min_cluster_share: 0.02, min_samples: 10}}
  - {tier: 3, params: {columns: numbers, min_cluster_share: 0.1}}
  - {tier: 4, params: {pca: 2, scaling: none, min_cluster_share: 0.1}}

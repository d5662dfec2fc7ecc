n_clusters: {type: int, low: 2, high: 24, log: true}
linkage: {type: choice, values: [ward, average, complete, single]}
columns: {type: choice, values: [all, lumpy, numbers]}
scaling: {type: choice, values: [standard, robust, minmax, none]}
pca: {type: choice, values: [0, 1, 2, 3, 5, 10, 20]}  # Components to keep; 0 for no PCA.
whiten: {type: choice, values: [false, true]}

portfolio:
  - {params: {n_clusters: 4, columns: numbers}}
  - {tier: 2, params: {n_clusters: 2, linkage: single}}
  - {tier: 3, params: {n_clusters: 12, scaling: minmax}}
  - {tier: 4, params: {n_clusters: 3, linkage: average, scaling: robust}}

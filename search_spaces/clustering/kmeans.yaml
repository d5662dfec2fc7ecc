n_clusters: {type: int, low: 2, high: 24, log: true}
columns: {type: choice, values: [all, lumpy, numbers]}
scaling: {type: choice, values: [standard, robust, minmax, none]}
pca: {type: choice, values: [0, 1, 2, 3, 5, 10, 20]}  # Components to keep; 0 for no PCA.
whiten: {type: choice, values: [false, true]}

portfolio:
  - {params: {n_clusters: 8}}
  - {params: {n_clusters: 3}}
  - {tier: 2, params: {n_clusters: 2}}
  - {tier: 2, params: {n_clusters: 5, pca: 3}}
  - {tier: 3, params: {n_clusters: 3, whiten: true}}
  - {tier: 3, params: {n_clusters: 4, scaling: none}}
  - {tier: 3, params: {n_clusters: 2, columns: lumpy}}
  - {tier: 4, params: {n_clusters: 16}}

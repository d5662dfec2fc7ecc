n_clusters: {type: int, low: 2, high: 24, log: true}
covariance_type: {type: choice, values: [full, tied, diag, spherical]}
reg_covar:  # Relative to the mean variance of the columns.
  {type: float, low: 1e-4, high: 0.1, log: true, default: 1e-3}
columns: {type: choice, values: [all, lumpy, numbers]}
scaling: {type: choice, values: [standard, robust, minmax, none]}
pca: {type: choice, values: [0, 1, 2, 3, 5, 10, 20]}  # Components to keep; 0 for no PCA.
whiten: {type: choice, values: [false, true]}

portfolio:
  - {params: {n_clusters: 5, columns: lumpy}}
  - {tier: 2, params: {n_clusters: 3, covariance_type: tied, whiten: true}}
  - {tier: 3, params: {n_clusters: 4, columns: numbers}}
  - {tier: 3, params: {n_clusters: 2, whiten: true}}
  - {tier: 4, params: {n_clusters: 6, covariance_type: diag}}

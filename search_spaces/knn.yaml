n_neighbors: {type: int, low: 1, high: 100, log: true, default: 15}
weights: {type: choice, values: [distance, uniform]}
metric: {type: choice, values: [euclidean, manhattan, pearson]}
scaling: {type: choice, values: [standard, robust, quantile, minmax]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
near_zero_variance: {type: choice, values: [19, 99], chance: 0.2}
max_correlation: {type: float, low: 0.75, high: 0.99, chance: 0.15}
pca: {type: float, low: 0.7, high: 0.999, chance: 0.2}
lda_projection: {type: choice, values: [true], for: [classification], chance: 0.3}

portfolio:
  - {tier: 3, params: {n_neighbors: 10, scaling: quantile}}
  - {tier: 4, params: {n_neighbors: 30, scaling: quantile, metric: manhattan}, for: [small]}

n_neighbors: {type: int, low: 1, high: 100, log: true, default: 15}
weights: {type: choice, values: [distance, uniform]}
p: {type: choice, values: [2, 1]}  # Euclidean or Manhattan distance.
scaling: {type: choice, values: [standard, robust, quantile]}
select: {type: choice, values: [20, 5, 100], for: [wide]}

portfolio:
  - {tier: 4, params: {n_neighbors: 10, scaling: quantile}}

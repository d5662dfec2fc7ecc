boundary: {type: choice, values: [linear, quadratic]}
shrinkage: {type: float, low: 1.0e-4, high: 1, log: true, default: 0.05}
scaling: {type: choice, values: [standard, robust, quantile]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
near_zero_variance: {type: choice, values: [19, 99], chance: 0.15}
max_correlation: {type: float, low: 0.75, high: 0.99, chance: 0.15}
pca: {type: float, low: 0.7, high: 0.999, chance: 0.15}

portfolio:
  - {tier: 4}

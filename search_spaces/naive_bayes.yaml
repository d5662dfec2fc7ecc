# Added to every variance. Without enough of it, a rare level of a category decides alone.
var_smoothing: {type: float, low: 1.0e-6, high: 1, log: true, default: 0.05}
scaling: {type: choice, values: [quantile, standard, robust]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
near_zero_variance: {type: choice, values: [19, 99], chance: 0.25}
max_correlation: {type: float, low: 0.75, high: 0.99, chance: 0.25}
pca: {type: float, low: 0.7, high: 0.999, chance: 0.2}
lda_projection: {type: choice, values: [true], chance: 0.2}

portfolio:
  - {tier: 4}

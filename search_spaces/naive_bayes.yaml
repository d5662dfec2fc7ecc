# Added to every variance. Without enough of it, a rare level of a category decides alone.
var_smoothing: {type: float, low: 1.0e-6, high: 1, log: true, default: 0.05}
scaling: {type: choice, values: [quantile, standard, robust]}
select: {type: choice, values: [20, 5, 100], for: [wide]}

portfolio:
  - {tier: 4}

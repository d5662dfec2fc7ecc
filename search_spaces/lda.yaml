boundary: {type: choice, values: [linear, quadratic]}
shrinkage: {type: float, low: 1.0e-4, high: 1, log: true, default: 0.05}
scaling: {type: choice, values: [standard, robust, quantile]}
select: {type: choice, values: [20, 5, 100], for: [wide]}

portfolio:
  - {tier: 4}

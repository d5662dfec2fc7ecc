max_degree: {type: int, low: 1, high: 3, default: 2}  # The most hinges in one term.
max_terms: {type: int, low: 7, high: 81, log: true, default: 31}  # Before pruning.
penalty: {type: float, low: 2, high: 16, log: true, default: 3}  # What pruning charges for a knot.
tol: {type: float, low: 1.0e-5, high: 0.003, log: true, default: 0.001}  # The least gain in R².
select: {type: choice, values: [20, 5, 100], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
near_zero_variance: {type: choice, values: [19, 99], chance: 0.1}
max_correlation: {type: float, low: 0.75, high: 0.99, chance: 0.1}

portfolio:
  - {tier: 4, params: {max_degree: 1, penalty: 4, log_target: true}}
  - {tier: 4, params: {max_degree: 2, penalty: 6, log_target: true}}

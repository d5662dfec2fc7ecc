penalty: {type: choice, values: [ridge, lasso, elastic_net, none]}
alpha: {type: float, low: 0.001, high: 1000, log: true, default: 1, when: {penalty: [ridge]}}
sparsity:  # The L1 penalty, in standard errors of a correlation.
  type: float
  low: 0.01
  high: 4
  log: true
  default: 0.5
  when: {penalty: [lasso, elastic_net]}
l1_ratio: {type: float, low: 0.1, high: 0.95, when: {penalty: [elastic_net]}}
scaling: {type: choice, values: [standard, robust, quantile, minmax], rare: [minmax]}
splines: {type: choice, values: [0, 3, 6, 12], unless: [wide]}
products: {type: choice, values: [0, 8, 20], for: [numbers], unless: [wide]}
whiten: {type: choice, values: [false, true], for: [numbers], unless: [wide]}
crosses: {type: int, low: 0, high: 10, default: 0, for: [categories]}
select: {type: choice, values: [0, 5, 10, 20, 50, 200], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
least_squares: {type: choice, values: [false, true], for: [quantiles]}
powers: {type: int, low: 2, high: 4, unless: [wide], chance: 0.2}  # A polynomial in each column.
loss: {type: choice, values: [absolute, squared], for: [regression], unless: [deviance, quantiles], chance: 0.2}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
near_zero_variance: {type: choice, values: [19, 99], chance: 0.05}
max_correlation: {type: float, low: 0.75, high: 0.99, unless: [wide], chance: 0.05}
pca: {type: float, low: 0.7, high: 0.999, chance: 0.05}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
random_effects: {type: choice, values: [false, true], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}

portfolio:
  - {params: {penalty: lasso, sparsity: 0.7}, for: [wide], unless: [spectrum]}
  - {params: {alpha: 1}}
  - {params: {alpha: 3, smoothing: 11}, for: [spectrum]}
  - {params: {alpha: 3, smoothing: 11, derivative: 1}, for: [spectrum]}
  - {params: {alpha: 1, random_effects: true}, for: [codes], unless: [multiclass, huge]}
  - {params: {alpha: 1, half_life: 0.04}, for: [time, regression], unless: [wide]}
  - {tier: 2, params: {alpha: 1, half_life: 0.15, log_target: true}, for: [time], unless: [wide]}
  - {params: {penalty: lasso, sparsity: 1.5}, for: [wide]}
  - {params: {penalty: lasso, sparsity: 0.7}, for: [wide, spectrum]}
  - {params: {penalty: lasso, sparsity: 0.2}, for: [wide]}
  - {params: {alpha: 30, crosses: 10}, for: [many_levels], unless: [huge]}
  - {tier: 2, params: {alpha: 30, crosses: 5}, for: [many_levels, huge]}
  - {tier: 2, params: {alpha: 10, select: 10}, for: [wide]}
  - {tier: 2, params: {alpha: 300}, for: [wide]}
  - {tier: 2, params: {alpha: 10, scaling: robust, splines: 6, log_target: true}, unless: [wide, large]}
  - {tier: 2, params: {alpha: 4, scaling: robust, products: 20, whiten: true}, for: [numbers], unless: [wide, large]}
  - {tier: 3, params: {penalty: lasso, scaling: robust, splines: 3, log_target: true}, unless: [wide, large, multiclass]}
  - {tier: 3, params: {alpha: 0.03}, for: [multiclass, small]}
  - {tier: 3, params: {alpha: 10, scaling: robust, splines: 12}, for: [large], unless: [wide, huge]}
  - {tier: 4, params: {loss: squared}, for: [absolute_error]}

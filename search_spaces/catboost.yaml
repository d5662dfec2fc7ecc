learning_rate: {type: float, low: 0.02, high: 0.25, log: true, default: 0.08}
depth: {type: int, low: 3, high: 8, default: 5}
l2_leaf_reg: {type: float, low: 0.1, high: 20, log: true, default: 3}
subsample: {type: float, low: 0.6, high: 1, default: 0.8}
rsm: {type: float, low: 0.1, high: 1, default: 0.5}  # The share of columns tried at each level.
leaf_estimation_iterations: {type: int, low: 1, high: 5, default: 1}
categories: {type: choice, values: [target, native], for: [categories]}
one_hot_max_size: {type: choice, values: [16, 4, 64], when: {categories: [native]}}
max_ctr_complexity: {type: int, low: 1, high: 3, default: 1, when: {categories: [native]}}
crosses: {type: int, low: 0, high: 10, default: 0, for: [categories]}
ratios: {type: choice, values: [0, 8, 20], for: [numbers]}
select: {type: choice, values: [100, 20, 1000], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
least_squares: {type: choice, values: [false, true], for: [quantiles]}
coordinates: {type: choice, values: [true, false], for: [coordinates]}
random_effects: {type: choice, values: [true, false], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}
trend: {type: choice, values: [true, false], for: [time_feature, regression], chance: 0.7}

portfolio:
  - {tier: 2, params: {learning_rate: 0.12, trend: true}, for: [time_feature, regression]}
  - {params: {learning_rate: 0.12, rsm: 0.25, l2_leaf_reg: 1, ratios: 8, log_target: true}, unless: [large]}
  - {params: {learning_rate: 0.1, depth: 6, rsm: 0.4, ratios: 8, categories: native}, for: [large], unless: [many_levels]}
  - {tier: 2, params: {learning_rate: 0.1, depth: 6, rsm: 0.2, crosses: 10}, for: [large, many_levels], unless: [huge]}
  - {tier: 2, params: {learning_rate: 0.2, depth: 8, rsm: 0.4}, for: [huge]}
  - {params: {least_squares: true, learning_rate: 0.1, depth: 6, ratios: 8, log_target: true}, for: [quantiles]}
  - {tier: 3, params: {depth: 6, categories: native}, for: [categories], unless: [large]}
  - {tier: 3, params: {depth: 6, categories: native, max_ctr_complexity: 2}, for: [categories, large]}
  - {tier: 4, params: {learning_rate: 0.04, depth: 6, rsm: 0.4, l2_leaf_reg: 1, log_target: true}, unless: [huge]}

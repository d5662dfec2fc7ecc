learning_rate: {type: float, low: 0.01, high: 0.2, log: true, default: 0.05}
num_leaves: {type: int, low: 2, high: 255, log: true, default: 16}
min_child_samples: {type: int, low: 2, high: 100, log: true, default: 10}
colsample_bytree: {type: float, low: 0.15, high: 1, default: 0.5}
subsample: {type: float, low: 0.6, high: 1, default: 0.8}
reg_lambda: {type: float, low: 0.01, high: 30, log: true, default: 1}
# LightGBM's random thresholds never part a column's two highest values, so keep trying false too.
extra_trees: {type: choice, values: [false, true]}
objective: {type: choice, values: [l1, l2], for: [absolute_error]}
categories: {type: choice, values: [native, target, one_hot], for: [categories]}
min_data_per_group: {type: int, low: 5, high: 100, log: true, default: 20, when: {categories: [native]}}
crosses: {type: int, low: 0, high: 10, default: 0, for: [categories]}
ratios: {type: choice, values: [0, 8, 20], for: [numbers]}
arithmetic: {type: choice, values: [0, 30], for: [numbers]}
group_means: {type: choice, values: [0, 12]}
select: {type: choice, values: [100, 20, 1000], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
least_squares: {type: choice, values: [false, true], for: [quantiles]}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
coordinates: {type: choice, values: [true, false], for: [coordinates]}
random_effects: {type: choice, values: [true, false], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}
trend: {type: choice, values: [true, false], for: [time_feature, regression], chance: 0.7}

portfolio:
  - {params: {num_leaves: 24, trend: true, half_life: 0.15}, for: [time_feature, regression]}
  # Counts and costs are mostly chance, which small trees with large leaves fit least.
  - {params: {num_leaves: 4, min_child_samples: 100, learning_rate: 0.06}, for: [deviance], unless: [small]}
  - {params: {num_leaves: 4, min_child_samples: 30, learning_rate: 0.06}, for: [deviance, small]}
  - {params: {least_squares: true, num_leaves: 24, ratios: 8, log_target: true}, for: [quantiles]}
  - {tier: 2, params: {half_life: 0.2}, for: [time]}
  - {params: {num_leaves: 32, min_child_samples: 20, categories: target}, for: [codes], unless: [multiclass, small, huge, many_levels]}
  - {tier: 2, params: {smoothing: 11, derivative: 1, colsample_bytree: 0.2, extra_trees: true}, for: [spectrum]}
  - {params: {num_leaves: 32, min_child_samples: 4, extra_trees: true, ratios: 20, learning_rate: 0.06}, unless: [large]}
  - {params: {num_leaves: 32, min_child_samples: 20, colsample_bytree: 0.35, reg_lambda: 10, ratios: 8}, for: [large], unless: [huge, many_levels]}
  - {params: {num_leaves: 24, min_child_samples: 50, learning_rate: 0.12, colsample_bytree: 0.6, subsample: 1}, for: [huge]}
  - {params: {num_leaves: 200, min_child_samples: 20, learning_rate: 0.08, colsample_bytree: 0.6, subsample: 1, reg_lambda: 5, categories: target}, for: [huge]}
  - {tier: 2, params: {num_leaves: 128, min_child_samples: 20, learning_rate: 0.07, colsample_bytree: 0.6, subsample: 1, reg_lambda: 5, categories: target}, for: [large], unless: [huge]}
  - {tier: 2, params: {num_leaves: 64, min_child_samples: 30, colsample_bytree: 0.3, learning_rate: 0.08, categories: target, crosses: 5}, for: [huge, categories]}
  - {params: {num_leaves: 24, min_child_samples: 30, colsample_bytree: 0.25, learning_rate: 0.04, categories: target, crosses: 10}, for: [many_levels], unless: [huge]}
  - {tier: 2, params: {num_leaves: 32, min_child_samples: 4, extra_trees: true, ratios: 20, arithmetic: 30, group_means: 12, learning_rate: 0.07}, for: [numbers], unless: [huge, wide, many_levels]}
  - {tier: 2, params: {num_leaves: 8, ratios: 8, log_target: true}, unless: [large]}
  - {tier: 2, params: {num_leaves: 12, learning_rate: 0.07, colsample_bytree: 0.3, categories: target, crosses: 8, ratios: 8}, for: [large, categories], unless: [many_levels, huge]}
  - {tier: 2, params: {num_leaves: 48, min_child_samples: 20, colsample_bytree: 0.2, extra_trees: true, categories: target, crosses: 10}, for: [many_levels], unless: [huge]}
  - {tier: 3, params: {num_leaves: 3, extra_trees: true, learning_rate: 0.15, colsample_bytree: 0.3, categories: target, log_target: true}, unless: [many_levels]}
  - {tier: 3, params: {num_leaves: 4, learning_rate: 0.1, colsample_bytree: 0.3, categories: one_hot}, unless: [many_levels]}
  - {tier: 3, params: {num_leaves: 32, min_child_samples: 20, colsample_bytree: 0.25, reg_lambda: 5, ratios: 8}, unless: [large]}
  - {tier: 3, params: {num_leaves: 64, min_child_samples: 5, extra_trees: true, ratios: 20, learning_rate: 0.07}, for: [large], unless: [many_levels]}
  - {tier: 4, params: {learning_rate: 0.018, num_leaves: 39, min_child_samples: 3, colsample_bytree: 0.46, subsample: 0.88, extra_trees: true, log_target: true}, unless: [huge]}
  - {tier: 4, params: {learning_rate: 0.02, num_leaves: 16, colsample_bytree: 0.3, categories: target, crosses: 4, ratios: 8}, unless: [huge]}

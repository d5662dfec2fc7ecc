learning_rate: {type: float, low: 0.01, high: 0.2, log: true, default: 0.07}
max_depth: {type: int, low: 2, high: 10, default: 5}
min_child_weight: {type: float, low: 0.01, high: 20, log: true, default: 1}
subsample: {type: float, low: 0.5, high: 1, default: 0.8}
colsample_bytree: {type: float, low: 0.2, high: 1, default: 0.5}
reg_lambda: {type: float, low: 0.01, high: 30, log: true, default: 1}
objective: {type: choice, values: ["reg:absoluteerror", "reg:squarederror"], for: [absolute_error]}
categories: {type: choice, values: [one_hot, native, target], for: [categories]}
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
  - {tier: 2, params: {max_depth: 3, min_child_weight: 20}, for: [deviance]}
  - {tier: 2, params: {max_depth: 8, min_child_weight: 3, ratios: 8, categories: native, learning_rate: 0.05}, unless: [large]}
  - {tier: 2, params: {max_depth: 4}, unless: [large]}
  - {tier: 2, params: {max_depth: 7, min_child_weight: 3, ratios: 8, categories: target, crosses: 4}, for: [large], unless: [many_levels]}
  - {tier: 2, params: {max_depth: 10, min_child_weight: 5, learning_rate: 0.1, colsample_bytree: 0.6, categories: target}, for: [huge, many_levels]}
  - {tier: 3, params: {max_depth: 6, colsample_bytree: 0.25, categories: target, crosses: 10}, for: [many_levels]}
  - {tier: 4, params: {learning_rate: 0.02, max_depth: 6, subsample: 0.7, colsample_bytree: 0.4, log_target: true}, unless: [huge]}

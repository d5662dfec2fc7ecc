n_estimators: {type: choice, values: [50, 100]}
max_features: {type: float, low: 0.1, high: 1, default: 0.5}
min_samples_leaf: {type: int, low: 1, high: 30, log: true, default: 1}
categories: {type: choice, values: [target, one_hot], for: [categories]}
ratios: {type: choice, values: [0, 8, 20], for: [numbers]}
crosses: {type: int, low: 0, high: 10, default: 0, for: [many_levels]}
coordinates: {type: choice, values: [true, false], for: [coordinates]}
random_effects: {type: choice, values: [true, false], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}
trend: {type: choice, values: [true, false], for: [time_feature, regression], chance: 0.7}

portfolio:
  - {params: {ratios: 20, max_features: 0.35}, unless: [large]}
  - {params: {min_samples_leaf: 2, max_features: 0.7}, for: [large, regression], unless: [many_levels]}
  - {params: {min_samples_leaf: 2, max_features: 0.3}, for: [large, classification], unless: [many_levels]}
  - {tier: 2, params: {max_features: 1}, for: [regression]}
  - {tier: 3, params: {min_samples_leaf: 3, categories: one_hot, ratios: 8}, unless: [large]}
  - {tier: 3, params: {min_samples_leaf: 4, max_features: 0.2, ratios: 8}, for: [large], unless: [many_levels]}
  - {params: {min_samples_leaf: 5, max_features: 0.2, crosses: 10}, for: [large, many_levels]}

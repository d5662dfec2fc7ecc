n_estimators: {type: choice, values: [50, 100]}
max_features: {type: float, low: 0.05, high: 0.9, default: 0.3}
min_samples_leaf: {type: int, low: 1, high: 30, log: true, default: 2}
categories: {type: choice, values: [target, one_hot], for: [categories]}
ratios: {type: choice, values: [0, 8, 20], for: [numbers]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}
trend: {type: choice, values: [true, false], for: [time_feature, regression], chance: 0.7}

portfolio:
  - {tier: 3, unless: [large]}
  - {tier: 4, params: {min_samples_leaf: 5}, for: [large]}

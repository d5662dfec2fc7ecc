n_estimators: {type: choice, values: [50]}
max_samples: {type: float, low: 0.3, high: 1, default: 0.8}
min_samples_leaf: {type: int, low: 1, high: 30, log: true, default: 3}

portfolio:
  - {tier: 4}

max_depth: {type: int, low: 1, high: 20, log: true, default: 6}
min_samples_leaf: {type: int, low: 1, high: 100, log: true, default: 10}

portfolio:
  - {tier: 4}

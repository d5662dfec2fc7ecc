max_depth: {type: int, low: 1, high: 20, log: true, default: 6}
min_samples_leaf: {type: int, low: 1, high: 100, log: true, default: 10}
min_samples_split: {type: int, low: 2, high: 200, log: true, chance: 0.4}
max_leaf_nodes: {type: int, low: 4, high: 256, log: true, chance: 0.4}
max_features: {type: float, low: 0.3, high: 1, chance: 0.2}  # The share tried at each split.
# Cost-complexity pruning: the least fall in impurity that a leaf must buy. A numeric target is
# standardised, so for it this is a share of the variance.
ccp_alpha: {type: float, low: 1.0e-4, high: 0.03, log: true, chance: 0.6}
select: {type: choice, values: [20, 5, 100], for: [wide], chance: 0.7}

portfolio:
  - {tier: 4, params: {max_depth: 12, min_samples_leaf: 20, ccp_alpha: 0.003}, for: [small]}
  - {tier: 4}

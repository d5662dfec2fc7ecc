# Needs --shape. Each new combination of the first five parameters costs a compilation.
view: {type: choice, values: [sequence, image], for: [sequence]}  # sequence: along the steps only
filters: {type: choice, values: [16, 24, 32]}  # of the first convolution; later ones get up to 4x
depth: {type: int, low: 1, high: 3, default: 2}  # convolutions for each halving of the grid
pooling: {type: choice, values: [none, max]}  # max: what is there counts, more than where it is
batch_size: {type: choice, values: [64, 128]}
learning_rate: {type: float, low: 0.002, high: 0.03, log: true, default: 0.01}
weight_decay: {type: float, low: 0.01, high: 1, log: true, default: 0.1}
dropout: {type: float, low: 0, high: 0.5, default: 0.1}
shift: {type: float, low: 0, high: 0.15, default: 0.05}  # of each side, at most, in training
epochs:  # For 1,000 rows. Ten times the rows get 45% of these passes.
  type: int
  low: 8
  high: 120
  log: true
  default: 25
log_target: {type: choice, values: [false, true], for: [skewed]}

portfolio:
  - {params: {shift: 0.08}, unless: [large, sequence]}
  - {params: {epochs: 12}, for: [large], unless: [sequence]}
  - {params: {pooling: max, shift: 0, epochs: 15}, for: [sequence]}
  - {tier: 2, params: {epochs: 20, shift: 0.08}, for: [large], unless: [sequence]}
  - {tier: 2, params: {pooling: max, epochs: 40, shift: 0.13}, unless: [large]}
  - {tier: 3, params: {shift: 0, dropout: 0.3, weight_decay: 0.5, log_target: true}}
  - {tier: 3, params: {filters: 24, epochs: 20, shift: 0.08}, for: [large]}

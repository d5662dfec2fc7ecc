# Needs --shape STEPSxFEATURES. Each new combination of the first four costs a compilation.
cell: {type: choice, values: [lstm, plain]}  # plain: a tanh unit with no gates
units: {type: choice, values: [32, 16, 64, 128]}
layers: {type: int, low: 1, high: 2, default: 1}
batch_size: {type: choice, values: [64, 128]}
learning_rate: {type: float, low: 0.001, high: 0.05, log: true, default: 0.02}
weight_decay: {type: float, low: 0.01, high: 1, log: true, default: 0.1}
dropout: {type: float, low: 0, high: 0.5, default: 0.1}
epochs:  # For 1,000 rows. Ten times the rows get 45% of these passes.
  type: int
  low: 10
  high: 200
  log: true
  default: 30
log_target: {type: choice, values: [false, true], for: [skewed]}

portfolio:
  - {params: {}}
  - {tier: 2, params: {epochs: 80, learning_rate: 0.01, weight_decay: 0.3, log_target: true}}
  - {tier: 3, params: {cell: plain, units: 64, learning_rate: 0.004, epochs: 60}}
  - {tier: 3, params: {units: 64, layers: 2, learning_rate: 0.01}}

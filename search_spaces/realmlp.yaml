# Each new combination of layers, width, activation and batch size costs a compilation, so
# a sampled trial seldom leaves those of the best one.
layers: {type: choice, values: [3, 2], rare: [2]}
width: {type: choice, values: [128, 256], rare: [256]}
activation: {type: choice, values: [mish, selu], rare: [selu]}
batch_size: {type: choice, values: [64, 256], rare: [64, 256]}
schedule: {type: choice, values: [cosine, cycles]}  # of the learning rate
learning_rate: {type: float, low: 0.015, high: 0.25, log: true, default: 0.04}
frequency: {type: float, low: 0.1, high: 30, log: true, default: 0.6}
weight_decay: {type: float, low: 0.005, high: 0.1, log: true, default: 0.02}
dropout: {type: float, low: 0, high: 0.45, default: 0.15}
label_smoothing: {type: choice, values: [0, 0.1], for: [classification]}
epochs:  # For 1,000 rows. Ten times the rows get 45% of these passes.
  type: int
  low: 30
  high: 400
  log: true
  default: 80
scaling: {type: choice, values: [robust, quantile]}
whiten: {type: choice, values: [false, true], for: [numbers], unless: [wide]}
crosses: {type: int, low: 0, high: 10, default: 0, for: [many_levels]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
least_squares: {type: choice, values: [false, true], for: [quantiles]}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
random_effects: {type: choice, values: [true, false], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}

portfolio:
  - {params: {}, for: [classification, small], unless: [wide, categories]}
  - {params: {dropout: 0.35, weight_decay: 0.05, schedule: cycles}, for: [classification, categories, small], unless: [wide]}
  - {params: {learning_rate: 0.15, frequency: 8, dropout: 0.05, log_target: true}, for: [regression, small], unless: [wide]}
  - {params: {batch_size: 256, learning_rate: 0.06, dropout: 0.1, crosses: 10}, for: [classification], unless: [small, wide]}
  - {params: {batch_size: 256, learning_rate: 0.2, frequency: 12, dropout: 0.05}, for: [regression], unless: [small, wide]}
  - {params: {dropout: 0.2, smoothing: 11, derivative: 1, log_target: true}, for: [spectrum]}
  - {tier: 2, params: {learning_rate: 0.1, whiten: true, log_target: true}, for: [regression, small], unless: [wide]}
  - {tier: 2, params: {whiten: true, dropout: 0.25}, for: [classification, numbers, small], unless: [wide, categories]}
  - {params: {batch_size: 256, learning_rate: 0.12, whiten: true, log_target: true}, for: [numbers], unless: [small, wide, many_levels]}
  - {tier: 2, params: {batch_size: 256, learning_rate: 0.1, frequency: 3, epochs: 160, log_target: true}, for: [regression], unless: [small, wide]}
  - {tier: 2, params: {batch_size: 256, label_smoothing: 0.1, learning_rate: 0.1, epochs: 160}, for: [classification], unless: [small, wide]}
  - {tier: 3, params: {label_smoothing: 0.1, schedule: cycles}, for: [classification, small], unless: [wide]}
  - {tier: 3, params: {learning_rate: 0.2, frequency: 3, dropout: 0.03, epochs: 250}, for: [regression, small], unless: [wide]}
  - {tier: 3, params: {dropout: 0.35, weight_decay: 0.05, log_target: true}, for: [wide]}
  - {tier: 4, params: {batch_size: 256, width: 256, epochs: 256, schedule: cycles, learning_rate: 0.06, frequency: 2}, unless: [small, wide]}

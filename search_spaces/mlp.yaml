# Each new combination of layers, width, embedding and batch size costs a compilation, so
# a sampled trial seldom leaves those of the best one.
layers: {type: choice, values: [2, 1, 3, 0], rare: [0, 1, 3]}  # Hidden ones. 0 is the perceptron.
width: {type: choice, values: [128, 64, 256], rare: [64, 256], when: {layers: [1, 2, 3]}}
embedding: {type: choice, values: [periodic, none], rare: [none], when: {layers: [1, 2, 3]}}
batch_size: {type: choice, values: [64, 256], rare: [64, 256]}
frequency: {type: float, low: 0.1, high: 30, log: true, default: 1, when: {embedding: [periodic]}}
learning_rate: {type: float, low: 0.0005, high: 0.04, log: true, default: 0.02}
weight_decay: {type: float, low: 0.01, high: 2, log: true, default: 0.3}
dropout: {type: float, low: 0, high: 0.5, default: 0.1, when: {layers: [1, 2, 3]}}
epochs:  # For 1,000 rows. Ten times the rows get 45% of these passes.
  type: int
  low: 10
  high: 300
  log: true
  default: 50
scaling: {type: choice, values: [robust, standard, quantile, minmax], rare: [minmax]}
whiten: {type: choice, values: [false, true], for: [numbers], unless: [wide]}
crosses: {type: int, low: 0, high: 10, default: 0, for: [many_levels]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
least_squares: {type: choice, values: [false, true], for: [quantiles]}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
pca: {type: float, low: 0.7, high: 0.999, chance: 0.05}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
random_effects: {type: choice, values: [true, false], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}

portfolio:
  - {params: {learning_rate: 0.003, dropout: 0.3, epochs: 30, frequency: 0.5, log_target: true}, for: [wide], unless: [large, spectrum]}
  - {tier: 2, params: {epochs: 80, whiten: true}, for: [numbers, small], unless: [wide, categories]}
  - {tier: 2, params: {learning_rate: 0.003, dropout: 0.3, epochs: 30, frequency: 0.5, log_target: true}, for: [small], unless: [wide]}
  - {tier: 2, params: {epochs: 80, frequency: 3, dropout: 0.15, scaling: quantile, log_target: true}, for: [small], unless: [wide]}
  - {tier: 2, params: {batch_size: 256, epochs: 35, weight_decay: 1, dropout: 0.25, frequency: 0.5, crosses: 10}, for: [categories], unless: [small]}
  - {tier: 2, params: {batch_size: 256, epochs: 120}, for: [multiclass], unless: [small, categories]}
  - {tier: 2, params: {batch_size: 256, epochs: 80, frequency: 3, scaling: quantile}, unless: [small, categories]}
  - {tier: 3, params: {batch_size: 256, epochs: 80, whiten: true}, for: [numbers], unless: [small, many_levels]}

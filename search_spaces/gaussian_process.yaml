steps: {type: int, low: 20, high: 300, log: true, default: 50}  # For 1,000 rows; twice as many for 4,000.
learning_rate: {type: float, low: 0.01, high: 0.3, log: true, default: 0.1}
ramps: {type: choice, values: [8, 0, 4, 16, 32]}  # Pieces of a column's learned curve.
dropout: {type: float, low: 0, high: 0.2, default: 0}
weight_decay: {type: float, low: 0, high: 0.02, default: 0}
scaling: {type: choice, values: [robust, standard, quantile]}
whiten: {type: choice, values: [false, true], for: [numbers], unless: [wide]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
random_effects: {type: choice, values: [true, false], for: [codes], unless: [multiclass, huge]}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}
trend: {type: choice, values: [true, false], for: [time_feature, regression], chance: 0.7}

portfolio:
  - {for: [regression], unless: [wide, spectrum]}
  - {params: {ramps: 16, steps: 80, log_target: true}, for: [regression], unless: [wide, spectrum]}
  - {tier: 2, params: {smoothing: 11, derivative: 1, log_target: true}, for: [regression, spectrum]}
  - {tier: 2, params: {ramps: 0, whiten: true}, for: [classification, numbers], unless: [small, wide, spectrum]}
  - {tier: 2, params: {ramps: 0, whiten: true, steps: 25, dropout: 0.1}, for: [classification, numbers, small], unless: [wide, spectrum]}
  - {tier: 3, params: {ramps: 4, dropout: 0.05, weight_decay: 0.01, log_target: true}}

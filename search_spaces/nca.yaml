steps: {type: int, low: 30, high: 400, log: true, default: 70}  # For 1,000 rows; twice as many for 4,000.
learning_rate: {type: float, low: 0.02, high: 0.4, log: true, default: 0.2}
ramps: {type: choice, values: [8, 0, 4, 16]}  # Pieces of a column's learned curve.
dropout: {type: float, low: 0, high: 0.3, default: 0.1}
weight_decay: {type: float, low: 0, high: 0.02, default: 0.005}
scaling: {type: choice, values: [robust, standard, quantile]}
whiten: {type: choice, values: [false, true], for: [numbers], unless: [wide]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}

portfolio:
  - {for: [classification], unless: [wide, spectrum]}
  - {params: {whiten: true}, for: [classification, numbers], unless: [wide, spectrum]}
  - {tier: 2, params: {steps: 120, learning_rate: 0.1, dropout: 0, weight_decay: 0}, for: [classification], unless: [small, wide]}
  - {tier: 3, params: {dropout: 0.2, ramps: 4, smoothing: 11, log_target: true}}

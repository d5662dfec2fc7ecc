kernel: {type: choice, values: [rbf, poly, linear]}
C: {type: float, low: 0.03, high: 300, log: true, default: 1}
gamma:  # Relative to the total variance of the columns.
  type: float
  low: 0.03
  high: 20
  log: true
  default: 1
  when: {kernel: [rbf, poly]}
degree:
  type: int
  low: 2
  high: 3  # Higher degrees fit slowly and seldom win.
  when: {kernel: [poly]}
epsilon: {type: float, low: 0.02, high: 0.5, log: true, default: 0.1, for: [regression]}
scaling: {type: choice, values: [robust, standard, quantile, minmax], rare: [minmax]}
whiten: {type: choice, values: [false, true], for: [numbers], unless: [wide]}
select: {type: choice, values: [20, 5, 100], for: [wide]}
log_target: {type: choice, values: [false, true], for: [skewed]}
imputation: {type: choice, values: [regression, mean], for: [missing], chance: 0.3}
near_zero_variance: {type: choice, values: [19, 99], chance: 0.05}
pca: {type: float, low: 0.7, high: 0.999, chance: 0.05}
lda_projection: {type: choice, values: [true], for: [classification], chance: 0.05}
smoothing: {type: choice, values: [0, 11, 25], for: [spectrum]}
derivative: {type: choice, values: [0, 1, 2], when: {smoothing: [11, 25]}}
half_life: {type: float, low: 0.02, high: 1, log: true, for: [time], chance: 0.5}
trend: {type: choice, values: [true, false], for: [time_feature, regression], chance: 0.7}

portfolio:
  - {params: {C: 15, gamma: 0.3, epsilon: 0.04, smoothing: 25, derivative: 2, log_target: true}, for: [spectrum, regression]}
  - {params: {C: 3, gamma: 0.5, smoothing: 11}, for: [spectrum, classification]}
  - {params: {C: 1.5, gamma: 0.5, log_target: true}, for: [wide]}
  - {tier: 2, params: {C: 1.5, gamma: 0.5, log_target: true}, unless: [large, wide]}
  - {params: {C: 100, gamma: 0.1, epsilon: 0.04, smoothing: 11, derivative: 1}, for: [spectrum], unless: [large]}
  - {tier: 3, params: {C: 5, gamma: 1.2, scaling: standard}, for: [numbers], unless: [large]}
  - {tier: 3, params: {C: 20, gamma: 0.4, whiten: true}, for: [numbers, small], unless: [categories]}
  - {tier: 4, for: [large]}

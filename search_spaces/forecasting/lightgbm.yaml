lags: {type: choice, values: [6, 3, 13, 26]}
base: {type: choice, values: [seasonal, mean, last]}  # What the target is measured from.
scale: {type: choice, values: [level, change]}  # What it is divided by.
log: {type: choice, values: [false, true]}
identify: {type: choice, values: [true, false]}  # Whether a series' own columns are features.
rows: {type: int, low: 10000, high: 400000, log: true, default: 30000}  # That are drawn to learn from.
# The share of the history over which the chance of being drawn halves.
memory: {type: float, low: 0.05, high: 4, log: true, default: 0.7}
trees: {type: int, low: 100, high: 1000, log: true, default: 200}
learning_rate: {type: float, low: 0.02, high: 0.15, log: true, default: 0.06}
num_leaves: {type: int, low: 6, high: 127, log: true, default: 31}
min_child_samples: {type: int, low: 20, high: 400, log: true, default: 60}
colsample_bytree: {type: float, low: 0.2, high: 0.8, default: 0.35}
max_bin: {type: choice, values: [63]}
extra_trees: {type: choice, values: [false, true]}

objective: {type: choice, values: [l1, huber], for: [absolute_error]}
alpha: {type: choice, values: [0.3], when: {objective: [huber]}}  # Where its loss turns linear.

portfolio:
  - {params: {base: seasonal}}
  - {params: {scale: change, objective: huber, extra_trees: true, identify: false, learning_rate: 0.12}}
  - {tier: 2, params: {scale: change, rows: 80000, num_leaves: 63, trees: 300, extra_trees: true}}
  - {tier: 2, params: {base: mean, log: true, lags: 13, memory: 0.25}}

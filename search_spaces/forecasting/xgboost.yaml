lags: {type: choice, values: [6, 3, 13, 26]}
base: {type: choice, values: [seasonal, mean, last]}  # What the target is measured from.
scale: {type: choice, values: [level, change]}  # What it is divided by.
log: {type: choice, values: [false, true]}
identify: {type: choice, values: [false, true]}  # Whether a series' own columns are features.
rows: {type: int, low: 10000, high: 400000, log: true, default: 30000}  # That are drawn to learn from.
# The share of the history over which the chance of being drawn halves.
memory: {type: float, low: 0.05, high: 4, log: true, default: 0.7}
trees: {type: int, low: 100, high: 1000, log: true, default: 150}
learning_rate: {type: float, low: 0.03, high: 0.2, log: true, default: 0.08}
max_depth: {type: int, low: 3, high: 9, default: 5}
colsample_bytree: {type: float, low: 0.2, high: 0.8, default: 0.35}
max_bin: {type: choice, values: [64]}

portfolio:
  - {tier: 3, params: {base: mean, log: true}}

lags: {type: choice, values: [6, 3, 13, 26]}
base: {type: choice, values: [seasonal, mean, last]}  # What the target is measured from.
scale: {type: choice, values: [level, change]}  # What it is divided by.
log: {type: choice, values: [false, true]}
identify: {type: choice, values: [false, true]}  # Whether a series' own columns are features.
rows: {type: int, low: 10000, high: 400000, log: true, default: 30000}  # That are drawn to learn from.
# The share of the history over which the chance of being drawn halves.
memory: {type: float, low: 0.05, high: 4, log: true, default: 0.7}
layers: {type: choice, values: [2]}
width: {type: choice, values: [128]}
embedding: {type: choice, values: [none]}
batch_size: {type: choice, values: [256]}
learning_rate: {type: float, low: 0.002, high: 0.03, log: true, default: 0.008}
weight_decay: {type: float, low: 0.01, high: 2, log: true, default: 0.3}
dropout: {type: float, low: 0, high: 0.3, default: 0.05}
epochs: {type: int, low: 10, high: 150, log: true, default: 30}  # For 1,000 rows.

portfolio:
  - {params: {scale: change}}
  - {tier: 2, params: {log: true, base: mean}}

lags: {type: choice, values: [6, 3, 13, 26]}
base: {type: choice, values: [seasonal, mean, last]}  # What the target is measured from.
scale: {type: choice, values: [level, change]}  # What it is divided by.
log: {type: choice, values: [false, true]}
identify: {type: choice, values: [false, true]}  # Whether a series' own columns are features.
rows: {type: int, low: 10000, high: 400000, log: true, default: 15000}  # That are drawn to learn from.
# The share of the history over which the chance of being drawn halves.
memory: {type: float, low: 0.05, high: 4, log: true, default: 0.7}
alpha: {type: float, low: 1, high: 3000, log: true, default: 30}

portfolio:
  - {params: {scale: change}}
  - {params: {log: true, lags: 13}}
  - {tier: 2, params: {base: last, alpha: 300, memory: 0.2}}

window: {type: choice, values: [1, 2, 3, 5, 8]}  # Cycles.
statistic: {type: choice, values: [mean, median], when: {window: [3, 5, 8]}}
season: {type: choice, values: [usual, long]}

portfolio:
  - {params: {window: 1}}
  - {params: {window: 5, statistic: median}}
  - {tier: 2, params: {window: 3, statistic: median, season: long}}

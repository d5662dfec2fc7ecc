window: {type: choice, values: [1, 3, 6, 12, 28]}
statistic: {type: choice, values: [median, mean], when: {window: [3, 6, 12, 28]}}

portfolio:
  - {params: {window: 1}}
  - {params: {window: 12, statistic: median}}

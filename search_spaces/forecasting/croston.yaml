alpha: {type: choice, values: [0.1, 0.05, 0.25]}
variant: {type: choice, values: [tsb, sba]}

portfolio:
  - {tier: 1}

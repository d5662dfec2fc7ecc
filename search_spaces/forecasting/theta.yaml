drift: {type: choice, values: [0.5, 1.0]}  # The share of the long-run slope that goes on.
season: {type: choice, values: [short, long, none]}
seasonality: {type: choice, values: [multiplicative, additive], when: {season: [short, long]}}
# How much each cycle counts for the seasonal pattern, against the next.
memory: {type: choice, values: [0.8, 0.55, 0.95], when: {season: [short, long]}}

portfolio:
  - {params: {drift: 0.5}}
  - {tier: 2, params: {drift: 1.0, memory: 0.55, season: long}}

trend: {type: choice, values: [any, none, always]}
season: {type: choice, values: [short, long, none]}
seasonality: {type: choice, values: [multiplicative, additive], when: {season: [short, long]}}
# How much each cycle counts for the seasonal pattern, against the next.
memory: {type: choice, values: [0.8, 0.55, 0.95], when: {season: [short, long]}}

portfolio:
  - {params: {trend: any}}
  - {params: {trend: none, season: long, seasonality: additive, memory: 0.55}}
  - {tier: 2, params: {trend: always, memory: 0.55}}
  - {tier: 2, params: {trend: none, season: none}}

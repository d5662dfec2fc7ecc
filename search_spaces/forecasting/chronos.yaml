# A pretrained model has nothing to tune.
portfolio:
  - {tier: 1}

# It has nothing to tune. The outer folds fit it anyway, as the plain linear model.
portfolio:
  - {tier: 4}

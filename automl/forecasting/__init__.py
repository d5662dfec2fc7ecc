"""Forecasting: many series, a nested backtest over rolling origins, and quantiles."""

"""Model families: plain parameters and a matrix in, a predictor out."""

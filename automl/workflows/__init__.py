"""The steps of each command: search, cluster, evaluate, compare and predict."""

"""The steps of each command: search, cluster, evaluate and predict."""

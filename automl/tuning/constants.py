"""The numbers that divide a search's time and steer its choice of trials.

They were set by hand, from timings and scores on the benchmarks. None can bias the estimate.
"""

# The wall clock.
WORKER_START_SECONDS = 1.0  # until the workers have imported their libraries
CLOSING_SECONDS = 2.0  # to log the results and the report, and to check and register the model
CLOSING_SECONDS_PER_ROW = 1.3e-5
CLOSING_SECONDS_PER_COLUMN = 2e-4
GATE_SECONDS = 1.0  # to load the champion and compare the two
GRACE = 0.06  # of the budget: how far past its end a fit may run before it is given up
LONG_MARGIN = GRACE + 0.01  # of a budget beyond the default, kept free so the grace fits inside
OVERRUN_SHARE = 0.25  # of the time kept for refits, which the last trials may run into
MOST_OVERRUN_SECONDS = 5.0
REFIT_SLACK = 2  # times its predicted seconds, which a refit may take
RESUMED_REFIT_SECONDS = 5  # more after a resume, when the workers are new

# The parts of a nested search.
FINAL_SHARE = 0.2  # of the time, for what the final study adds to the outer studies' picks
LEAST_FINAL_SHARE = 0.12  # of the budget, which outer studies that run late must leave it
COMPARISON_SHARE = 0.05  # of the time, at most, for refitting each family's best
COMPARISON_SHARE_OF_REST = 0.2  # and at most this much of what the outer studies have left
TRIALS_PER_CORE = 1.5  # running at once, so that no core idles while a trial is told

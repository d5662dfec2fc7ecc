"""The numbers that divide a search's time and steer its choice of trials.

They are judgements, not fitted values. Changing one changes what is tried, and never lets a study
see its outer fold. Check a change with the benchmarks.
"""

from typing import NamedTuple

# The wall clock.
WORKER_START_SECONDS = 1.0  # until the workers have imported their libraries
CLOSING_SECONDS = 2.0  # to log the results and the report, and to check and register the model
CLOSING_SECONDS_PER_ROW = 1.3e-5
CLOSING_SECONDS_PER_COLUMN = 3e-4
USUAL_LOAD = 1.5  # wall time over processor time on an idle machine, while the workers start
MOST_LOAD_SHARE = 0.25  # of the budget, for how much longer closing takes on a busy machine
GATE_SECONDS = 1.0  # to load the champion and compare the two
GRACE = 0.06  # of the budget: how far past its end a fit may run before it is given up
LONG_MARGIN = GRACE + 0.01  # of a budget beyond the default, kept free so the grace fits inside
OVERRUN_SHARE = 0.25  # of the time kept for refits, which the last trials may run into
MOST_OVERRUN_SECONDS = 5.0
REFIT_SLACK = 2  # times its predicted seconds, which a refit may take
RESUMED_REFIT_SECONDS = 5  # more after a resume, when the workers are new

# The parts of a nested search.
COMPARISON_SHARE = 0.05  # of the time, at most, for refitting each family's best
COMPARISON_SHARE_OF_REST = 0.2  # and at most this much of what the outer studies have left
OUTER_REFIT_SHARE = 0.38  # of the time left, at most, since the refit on all rows takes longer
TRIALS_PER_CORE = 1.5  # running at once, so that no core idles while a trial is told
LEAST_CELL_SECONDS = 1e-7  # that any fit takes, for each cell of its rows
STUDY_SECONDS = 0.1  # to set up and conclude one study


class Shares(NamedTuple):
    final: float  # of the time, for what the final study adds to the outer studies' picks
    least_final: float  # of the budget, which outer studies that run late must leave it
    trial: float  # of a study's time, at most, for one configuration and its refits
    refits: float  # and for refitting the winner
    kept: float  # of the members' refit cost, which remains when a new member joins
    joining: float  # of the running trials, which will join the ensemble and must be refitted


USUAL = Shares(final=0.25, least_final=0.2, trial=0.5, refits=0.65, kept=0.6, joining=0.5)
# With trials on a subsample, few refits can be paid for, so a better trial replaces a member.
SCREENED = Shares(final=0.08, least_final=0.03, trial=0.6, refits=0.8, kept=0.0, joining=0.0)

# A study's limits.
REFIT_RATE = 1.1  # times its predicted seconds, which a study sets aside for its own refit
FINAL_REFIT_RATE = 0.9  # and all outer studies together, for a member's refit on all rows
SHARED_FIT_MARGIN = 1.1  # on a study's even part of a shared fit, since not all studies ask for it
FINAL_CORE_USE = 0.95  # of the cores' time, which a single study can keep busy
CHAIN_SHARE = 0.7  # of the wall time, for an inner fit and the two refits that must follow it

# Threads, for the refits of a timed search on local workers.
MOST_THREADS = 8  # of one fit, beyond which boosters gain little
LEAST_THREADED_SECONDS = 2.0  # of a fit that gets several
THREAD_GAIN = 0.4  # of a core, for each thread after the first, since preprocessing has only one

# A study's budget.
TRIAL_OVERHEAD = 0.05  # seconds of scoring, sampling, importances and logging
RECOMPILE_SHARE = 0.5  # of a family's warm-up, which a sampled configuration may need again
STOPPABLE_SLACK = 2.0  # times the fit limit, up to which a learner that can stop early is tried
FIRST_TIER_SLACK = 20.0  # the same for the portfolio's first tier
LAST_FIT_SLACK = 1.5  # times its predicted seconds, which must be left before the final refits
FIT_SLACK = 1.2  # times its predicted seconds, which a fit may always take
EXTRA_FIT_SHARE, EXTRA_FIT_SECONDS = 1.5, 0.5  # and at most this much more, of spare time

# A study's scheduler.
TPE_SECONDS = 0.1  # of the seconds, which the portfolio leaves to TPE
TPE_TRIALS = 0.2  # and of the trials,
LEAST_TPE_TRIALS, MOST_TPE_TRIALS = 5, 0.25  # but at least this many, up to this share
SPARE_SHARE = 0.3  # of the seconds: with less left, only trials that are likely to help start
SPARE_TRIALS = 4  # of the dearest member's cost: with less left, one trial runs at a time
FEW_CORES = 2  # but only in a study that has no more cores than this
CHEAP_SHARE = 1 / 30  # of the seconds: a family gains little odds by being cheaper than this
MAJOR_WEIGHT = 0.15  # in the winner, from which a family's trials count as likely to help
CONTENDER_LOSS = 1.05  # times the best trial's loss, within which a family is a contender
BASE_ODDS, CONTENDER_ODDS = 0.005, 0.05  # added to a family's weight when one is drawn for TPE
SAMPLER_DRAWS = 12  # that may be repeats or unaffordable before the samplers give up
BUSY_DRAWS = 3  # in a timed study with trials running, which will soon be asked again
LEAST_REFIT_SHARE = 0.1  # of the seconds, which the winner's refits may take however late it is
SEED_SHARE = 0.25  # of the seconds, at most, for other seeds, which go before sampled trials
WEIGHING_ROWS = 3000  # on which the ensemble is weighed after each trial
WEIGHED_TRIALS = 16  # beyond these, a new trial is weighed against the members and the best alone

# Convergence.
LEAST_GAIN = 0.001  # of the winner's inner loss: a smaller fall is no improvement
PATIENCE, PATIENCE_PER_FAMILY = 10, 2  # sampled trials without one, after which a study may end

"""A clustering's result in plain words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from automl.messages import for_command
from automl.report.page import assignments
from automl.report.search.summary import next_steps
from automl.runtime.names import listing
from automl.text import paragraphs

if TYPE_CHECKING:
    from automl.report.clustering.result import ClusterResult


def summarise(result: "ClusterResult") -> str:
    sections = (_verdict, _clusters, _families, _remarks, next_steps)
    return paragraphs(lines(result) for lines in sections)


def headline(result: "ClusterResult") -> str:
    if not result.winner:
        return f"The data show no clusters in {result.rows:,} rows"
    return f"{result.n_clusters} clusters in {result.rows:,} rows, by {result.winner.family}"


def _verdict(result: "ClusterResult") -> Iterator[str]:
    yield f"Result     {headline(result)}"
    if winner := result.winner:
        yield f"           {assignments(winner.params)}"
        if winner.pieces > winner.n_clusters:
            yield f"           It cut {winner.pieces} pieces, and joined those with no gap between."
        yield f"Score      {winner.score:.2f} bits, a selection score; no clusters would score 0"
        if result.columns:
            yield f"Columns    {listing(list(result.columns), 5)} separate them most"
    else:
        yield "           No trial found groups with clearly thinner rows between them."
        yield "           The registered model puts every row in cluster 0."
    counts = ", ".join(f"{count} {state}" for state, count in result.trials.items() if count)
    yield f"Trials     {counts}, in {result.seconds['total']:.0f} s"
    if result.trials["failed"]:
        yield "           A failed trial's run has the cause in its tag automl.error."


def _clusters(result: "ClusterResult") -> Iterator[str]:
    if result.clusters:
        yield "Cluster       Rows  Share  Separation  Stability  Stands out by"
    for each in result.clusters:
        yield (
            f"{each.number:>7}{each.rows:>11,}{each.rows / result.rows:>7.0%}"
            f"{each.separation:>12.2f}{each.stability:>11.2f}  {', '.join(each.traits)}"
        ).rstrip()


def _families(result: "ClusterResult") -> Iterator[str]:
    if result.found:
        yield "Best of each family  Clusters  Score"
        for each in result.families:
            yield f"  {each.family:<19}{each.n_clusters:>8}{each.score:>7.2f}"


def _remarks(result: "ClusterResult") -> Iterator[str]:
    yield from (f"Warning: {for_command(warning)}" for warning in result.warnings)
    if not result.promoted:
        yield result.gate.reason

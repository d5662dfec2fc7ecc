"""A decision tree as nested rules."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from automl.data.table import Table
from automl.families.estimators import estimator_of
from automl.families.family import Pages
from automl.families.readable.terms import (
    CALIBRATION,
    Response,
    class_labels,
    encoder_of,
    feature_names,
    glossary,
    page,
)
from automl.runtime.encoding.terms import Term, rounded
from automl.runtime.member import Member, ValueCoding
from automl.text import printable

MAX_LINES = 4000
SHARES_SHOWN = 6


def read_tree(member: Member, table: Table) -> Pages:
    tree, response = estimator_of(member).tree_, Response.of(member, table)
    terms = feature_names(encoder_of(member), table, response)
    depths = tree.compute_node_depths() - 1
    deepest = int((np.cumsum(np.bincount(depths)) <= MAX_LINES).sum()) - 1
    labels = [] if isinstance(member.coding, ValueCoding) else class_labels(member, table)

    def conclusion(node: int) -> str:
        value, rows = tree.value[node, 0], f"n = {tree.n_node_samples[node]}"
        if not labels:
            predicted = member.coding.decode(value)[0, 0]
            return f"{rounded(predicted, min(abs(predicted), float(table.y.std())))}  ({rows})"
        likeliest = np.argsort(-value, kind="stable")[:SHARES_SHOWN]
        shares = (f"{labels[code]}: {value[code]:.1%}" for code in likeliest if value[code])
        return f"{', '.join(shares)}  ({rows})"

    rules = []
    for node, condition in _walk(tree, terms, encoder_of(member).encoding.options["impute"]):
        depth, ends = depths[node], _is_leaf(tree, node) or depths[node] == deepest
        if depth <= deepest and (depth or ends):
            outcome = f" -> {conclusion(node)}" if ends else ""
            rules.append(f"{'    ' * (depth - 1)}{condition}{outcome}")

    target = printable(table.target.name)
    notes = [
        f"Follow the true conditions inwards. After the arrow: {target}"
        f"{' and its probability' if labels else ''}, and n, the training rows that end there.",
        *([CALIBRATION] if labels else []),
    ]
    if deepest < tree.max_depth:
        notes.append(f"Only the first {deepest} of the tree's {tree.max_depth} levels are shown.")
    split_on = np.unique(tree.feature[(tree.feature >= 0) & (depths < deepest)])
    return {"rules.txt": page([*notes, "", *rules, *glossary(terms[at] for at in split_on)])}


def _is_leaf(tree: Any, node: int) -> bool:
    return bool(tree.children_left[node] < 0)


def _walk(tree: Any, terms: list[Term], imputed: bool) -> Iterator[tuple[int, str]]:
    """Yield each node with the condition that leads to it, a branch at a time."""
    waiting = [(0, "always")]
    while waiting:
        node, condition = waiting.pop()
        yield node, condition
        if not _is_leaf(tree, node):
            sides = _conditions(terms[tree.feature[node]], tree.threshold[node])
            if not imputed:
                sides[0 if tree.missing_go_to_left[node] else 1] += " or missing"
            waiting += [(tree.children_right[node], sides[1]), (tree.children_left[node], sides[0])]


def _conditions(term: Term, threshold: float) -> list[str]:
    if np.isinf(threshold):  # a split that only sets the missing values apart
        return [f"{term.factor} has a value", "never"]
    if term.opposite:
        return [term.opposite, term.name]
    limit = term.written(threshold)
    if term.is_date:
        moment = np.datetime64(round(term.value(threshold) * 86_400), "s")
        limit = str(np.datetime_as_string(moment, unit="auto"))
    return [f"{term.name} <= {limit}", f"{term.name} > {limit}"]

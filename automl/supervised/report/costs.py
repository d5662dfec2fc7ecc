"""The costs that a search decided by, in words."""

from collections import Counter
from collections.abc import Iterator

from automl.runtime.task import Task

MAX_LISTED = 12  # as many as the mistakes among four classes


def cost_sentences(task: Task) -> Iterator[str]:
    """Say what each mistake costs, the dearest first, and then what the right answers cost."""
    if (matrix := task.rule.cost) is None:
        return
    mistakes: dict[str, float] = {}
    right: dict[str, float] = {}
    for truth, row in zip(task.classes, matrix, strict=True):
        for answer, cost in zip(task.classes, row, strict=True):
            if answer == truth:
                right[f"Rightly answering {truth!r}"] = cost
            else:
                side = "positive" if answer == task.positive else "negative"
                kind = f" (a false {side})" * (task.positive is not None)
                mistakes[f"Answering {answer!r} when the truth is {truth!r}{kind}"] = cost
    yield from _priced(mistakes, "mistake")
    yield from _priced(right, "right answer")


def _priced(costs: dict[str, float], noun: str) -> Iterator[str]:
    """Outcomes that share the commonest cost are told together, as are those beyond a long list."""
    [(usual, count)] = Counter(costs.values()).most_common(1)
    special = [outcome for outcome, cost in costs.items() if count == 1 or cost != usual]
    listed = sorted(special, key=lambda outcome: -abs(costs[outcome]))[:MAX_LISTED]
    yield from (f"{outcome} {_price(costs[outcome])}." for outcome in listed)
    if rest := [cost for outcome, cost in costs.items() if outcome not in listed]:
        low, high = min(rest), max(rest)
        price = _price(low) if low == high else f"costs from {low:,.12g} to {high:,.12g}"
        yield f"Every {'other ' if listed else ''}{noun} {price}."


def _price(cost: float) -> str:
    if not cost:
        return "costs nothing"
    return f"{'costs' if cost > 0 else 'gains'} {abs(cost):,.12g}"

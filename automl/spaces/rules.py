"""Which parameters and values a user's search space may have, checked before any trial."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias, get_args, get_origin, get_type_hints

from automl.messages import message
from automl.runtime.errors import AutoMLError
from automl.runtime.task import Task
from automl.spaces.loading import load_space
from automl.spaces.space import Condition, Parameter, Scope, Space

# The traits that only a table of this task can have.
TASK_TRAITS = {
    "binary": {"binary", "classification"},
    "multiclass": {"multiclass", "classification"},
    "regression": {"regression", "skewed", "absolute_error", "deviance", "quantiles"},
}


@dataclass(frozen=True)
class Rule:
    """The values that a parameter may take, and when it has an effect."""

    wanted: str  # completes "Use ..."
    allows: Callable[[Any], bool]
    needs: Condition | None = None
    traits: frozenset[str] = frozenset()  # without which the parameter is inactive
    refusal: str | None = None  # completes "Remove it, because ..."
    by_task: Mapping[str, "Rule"] = field(default_factory=dict)  # by `Task.name`

    def or_any_of(self, *others: Any) -> "Rule":
        wanted = f"{self.wanted}, or {_listed(others)}"
        return replace(self, wanted=wanted, allows=lambda item: item in others or self.allows(item))

    def because(self, reason: str) -> "Rule":
        return replace(self, wanted=f"{self.wanted} ({reason})")

    def only_with(self, parent: str, *values: Any, default: Any) -> "Rule":
        return replace(self, needs=Condition(parent, values, default))

    def only_for(self, *traits: str) -> "Rule":
        return replace(self, traits=frozenset(traits))


Rules: TypeAlias = Mapping[str, Rule]


def _listed(values: tuple[Any, ...]) -> str:
    spelled = {None: "null", True: "true", False: "false"}
    words = (spelled[value] if isinstance(value, bool | None) else str(value) for value in values)
    return ", ".join(words)


def _number(wanted: str, kinds: tuple[type, ...], allows: Callable[[Any], bool]) -> Rule:
    return Rule(wanted, lambda item: type(item) in kinds and math.isfinite(item) and allows(item))


def whole(low: int, high: float = math.inf) -> Rule:
    wanted = f"whole numbers from {low}" + (f" to {high}" if math.isfinite(high) else "")
    return _number(wanted, (int,), lambda value: low <= value <= high)


def numbers(low: float, high: float = math.inf) -> Rule:
    wanted = f"numbers from {low}" + (f" to {high}" if math.isfinite(high) else "")
    return _number(wanted, (int, float), lambda value: low <= value <= high)


def count_or_share(low: int, whole_share: bool = True) -> Rule:
    """Allow an integer as a count and a float as a share, as scikit-learn reads them."""
    count, limit = whole(low), "up to 1.0" if whole_share else "below 1.0"
    share = _number(limit, (float,), lambda value: 0 < value < 1 or (whole_share and value == 1))
    wanted = f"{count.wanted}, or a share {limit}"
    return Rule(wanted, lambda value: count.allows(value) or share.allows(value))


def one_of(*values: Any) -> Rule:
    return Rule(f"any of: {_listed(values)}", lambda value: value in values)


def refused(reason: str) -> Rule:
    return Rule("nothing", lambda value: False, refusal=reason)


def by_task(rules: Mapping[str, Rule]) -> Rule:
    """Allow values that depend on the task, and refuse the parameter for a task with no rule."""
    unsuited = refused(f"it is only for a {' or '.join(rules)} target")
    return Rule(
        "; or ".join(dict.fromkeys(rule.wanted for rule in rules.values())),
        lambda value: any(rule.allows(value) for rule in rules.values()),
        by_task={task: rules.get(task, unsuited) for task in TASK_TRAITS},
    )


SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
NUMBER = numbers(0)
REAL = _number("numbers", (int, float), lambda value: True)
POSITIVE = _number("numbers above 0", (int, float), lambda value: value > 0)
SHARE = numbers(0, 1)
POSITIVE_SHARE = _number("numbers above 0, up to 1", (int, float), lambda value: 0 < value <= 1)
WHOLE = whole(0)
COUNT = whole(1)


def rule_like(bundled: Parameter) -> Rule:
    """Allow the words that a bundled parameter lists, or numbers of the kind that it has."""
    values = bundled.domain.extremes
    if isinstance(bundled.default, bool):
        return SWITCH
    if isinstance(bundled.default, str):
        return one_of(*values)
    if isinstance(bundled.default, int):
        return COUNT if min(values) else WHOLE
    return NUMBER


def rules_of(record: type) -> dict[str, Rule]:
    """Return a rule for each field of a dataclass, according to its type."""
    plain = {bool: SWITCH, int: WHOLE, int | None: WHOLE.or_any_of(None), float: NUMBER}
    return {
        name: one_of(*get_args(hint)) if get_origin(hint) is Literal else plain[hint]
        for name, hint in get_type_hints(record).items()
        if get_origin(hint) is not ClassVar
    }


def load_checked(file: Path, rules: Rules, task: Task | None = None) -> Space:
    """Load a space from a file that is named after its family, and check it by the rules."""
    return checked(load_space(file), file.stem, str(file), rules, task)


def checked(space: Space, family: str, file: str, rules: Rules, task: Task | None = None) -> Space:
    """Check a space, and return it with each parameter active only where it has an effect.

    `file` says where the space came from, at the start of each error.
    """
    named = {parameter.name: parameter for parameter in space.parameters}
    for name in (*named, *(name for entry in space.portfolio for name in entry.params)):
        if name not in rules:
            offered = sorted(name for name, rule in rules.items() if not rule.refusal)
            raise AutoMLError(
                f"{file}: {family} has no parameter {name!r} that a space can set. "
                f"Use any of: {', '.join(offered)}."
            )
        if refusal := rules[name].refusal:
            raise AutoMLError(f"{file}: remove {name!r}, because " + refusal + ".")
    for name, parameter in named.items():
        rule = rules[name]
        if task and _admits(parameter.scope, task):
            rule = rule.by_task.get(task.name, rule)
        if problem := _bad_value(parameter, rule) or _never_used(parameter, rules[name], named):
            raise AutoMLError(f"{file}: " + problem + ".")
    return replace(space, parameters=tuple(_narrowed(named[name], rules[name]) for name in named))


def _admits(scope: Scope, task: Task) -> bool:
    """Tell whether some table of this task lies in the scope."""
    foreign = set().union(*TASK_TRAITS.values()) - TASK_TRAITS[task.name]
    certain = {task.name, task.kind}
    return not scope.required & foreign and not scope.excluded & certain


def _bad_value(parameter: Parameter, rule: Rule) -> str | None:
    if rule.refusal:
        return f"remove {parameter.name!r}, because " + rule.refusal
    for value in parameter.domain.extremes:
        if not rule.allows(value):
            return f"{parameter.name!r} cannot be {value!r}. Use {rule.wanted}"
    return None


def _never_used(parameter: Parameter, rule: Rule, named: Mapping[str, Parameter]) -> str | None:
    if (needs := rule.needs) is None:
        return None
    possible: tuple[Any, ...] = (needs.default,)
    if parent := named.get(needs.parent):
        always_set = parent.chance == 1 and not parent.when and parent.scope == Scope()
        possible = parent.domain.extremes + (() if always_set else possible)
    if any(value in needs.values for value in parameter.when.get(needs.parent, possible)):
        return None
    if needs.values == (None,):
        return f"{parameter.name!r} is another name for {needs.parent!r}, so remove one of them"
    return (
        f"{parameter.name!r} has no effect unless {needs.parent!r} is any of: "
        f"{_listed(needs.values)}"
    )


def _narrowed(parameter: Parameter, rule: Rule) -> Parameter:
    required = parameter.scope.required
    implied = {"regression"} if required & TASK_TRAITS["regression"] else set()
    scope = replace(parameter.scope, required=required | (rule.traits - implied))
    return replace(parameter, scope=scope, needs=rule.needs)


# The parameters that several learners have, and why some of them are refused.
BALANCED = by_task(dict.fromkeys(("binary", "multiclass"), one_of("balanced", None)))
CENTRED = "learners see a centred target; for a skewed one, set log_target or another metric"
NETWORK = {"learning_rate": POSITIVE, "dropout": numbers(0, 0.99)}

_REASONS = {
    "it refers to columns by position. Name them in " + message("{monotone}"): (
        "monotone_constraints monotonic_cst"
    ),
    "it refers to columns by position, and they are encoded and reordered in every fit": (
        "interaction_constraints feature_weights feature_types "
        "cat_features text_features ignored_features categorical_feature"
    ),
    message("this learner takes no weights of classes, only those of rows from {weight}"): (
        "class_weight class_weights auto_class_weights scale_pos_weight is_unbalance priors"
    ),
    message("{jobs} sets the cores, which the search divides among its fits"): (
        "n_jobs nthread num_threads thread_count"
    ),
    message("{seed} seeds every fit"): "random_state random_seed seed",
    "it would change no prediction": (
        "verbose verbosity silent logging_level importance_type oob_score warm_start"
    ),
}
# A family's own rule for one of these names comes first.
REFUSED = {name: refused(reason) for reason, names in _REASONS.items() for name in names.split()}

from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given, strategies as st

from automl import AutoMLError
from automl.families.catalog import FAMILIES, choose_families, with_user_spaces
from automl.runtime.regression import Regression
from automl.spaces.loading import bundled_folder
from automl.spaces.space import TRAITS, Choice


def svm_space(folder, text):
    (folder / "svm.yaml").write_text(text)
    return with_user_spaces([FAMILIES["svm"]], folder / "svm.yaml")["svm"].space


def test_every_family_has_a_file_and_every_file_a_family():
    assert {file.stem for file in bundled_folder().glob("*.yaml")} == set(FAMILIES)


def test_copies_of_the_bundled_files_are_accepted():
    spaces = with_user_spaces(list(FAMILIES.values()), bundled_folder())
    assert all(spaces[name].own_space == family.space for name, family in FAMILIES.items())


def test_an_inactive_parameter_is_not_drawn(tmp_path):
    space = svm_space(
        tmp_path,
        "kernel: {type: choice, values: [rbf, poly]}\n"
        "degree: {type: int, low: 2, high: 4, when: {kernel: [poly]}}\n"
        "epsilon: {type: float, low: 1e-3, high: 1e-1, log: true, for: [regression]}\n",
    )
    assert space.nearest({}, frozenset()) == {"kernel": "rbf"}
    found = space.nearest({"kernel": "poly"}, frozenset({"regression"}))
    assert found == {"kernel": "poly", "degree": 3, "epsilon": pytest.approx(0.01)}


@given(
    st.sampled_from(list(FAMILIES.values())),
    st.frozensets(st.sampled_from(list(TRAITS))),
    st.data(),
)
def test_the_nearest_point_is_inside_the_space_and_stays_put(family, traits, data):
    space = family.space
    anything = st.one_of(st.floats(-1e6, 1e6), st.integers(-9, 999), st.sampled_from(["rbf", None]))
    params = space.nearest({p.name: data.draw(anything) for p in space.parameters}, traits)
    for parameter in space.parameters:
        domain, value = parameter.domain, params.get(parameter.name, parameter.default)
        assert (
            value in domain.values
            if isinstance(domain, Choice)
            else domain.low <= value <= domain.high
        )
    assert space.nearest(params, traits) == params


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("C: {type: float, low: 1", "cannot be read as YAML"),
        ("", "should hold 'key: value' pairs"),
        ("C: [[1, 2]]", "needs plain values"),
        ("C: high", "'C' cannot be 'high'. Use numbers above 0"),
        ("select: all", "'select' cannot be 'all'. Use whole numbers from 0"),
        ("select: -3", "'select' cannot be -3"),
        ("log_target: maybe", "Use true or false"),
        ("max_correlation: 90", "Use numbers from 0 to 1"),
        ("C: 1\nportfolio: [{params: {c: 2}}]", "svm has no parameter 'c'"),
        ("C: {type: real, low: 1, high: 2}", "has the type 'real'. Use one of: float, int, choice"),
        ("C: {type: float, low: 1, hi: 2}", "has the key 'hi'"),
        ("C: {type: float, low: 1}", "needs numbers"),
        ("C: {type: int, low: 0.5, high: 2}", "needs whole numbers"),
        ("C: {type: float, low: 3, high: 2}", "Swap them"),
        ("C: {type: float, low: 0, high: 2, log: true}", "above 0"),
        ("C: {type: choice, values: []}", "needs plain values"),
        ("C: {type: choice, values: [1], for: [tiny]}", "names the trait 'tiny'"),
        ("C: {type: choice, values: [1], when: {kernel: [rbf]}}", "not a choice listed above"),
        (
            "kernel: {type: choice, values: [rbf]}\n"
            "C: {type: choice, values: [1], when: {kernel: [x]}}",
            "kernel = 'x', which is never sampled",
        ),
        ("cost: {type: choice, values: [1]}", "svm has no parameter 'cost'"),
        ("scaling: {type: choice, values: [zscore]}", "'scaling' cannot be 'zscore'"),
        ("C: {type: choice, values: [1]}\nportfolio: [{C: 1}]", "portfolio entry has the key 'C'"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, text, message):
    with pytest.raises(AutoMLError, match=f"(?s)svm.yaml.*{message}"):
        svm_space(tmp_path, text)


def test_a_list_is_a_choice_and_a_lone_value_is_fixed(tmp_path):
    space = svm_space(tmp_path, "kernel: poly\nC: [1e-2, 10]")
    assert [each.domain for each in space.parameters] == [Choice(("poly",)), Choice((0.01, 10))]


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_a_value_is_refused_or_its_columns_can_be_counted(tmp_path, family):
    file = tmp_path / f"{family.name}.yaml"
    for parameter, text in product(family.space.parameters, ("auto", "null", "0", "-1")):
        file.write_text(f"{parameter.name}: {text}")
        with suppress(AutoMLError):
            params = with_user_spaces([family], file)[family.name].space.nearest({}, frozenset())
            assert family.encoding_for(params).columns_kept(100, 64) > 0


def test_a_network_is_not_offered_preprocessing_that_it_would_ignore(tmp_path):
    (tmp_path / "cnn.yaml").write_text("pca: 0.9")
    with pytest.raises(AutoMLError, match="cnn has no parameter 'pca'"):
        with_user_spaces([], tmp_path)


def test_a_file_must_be_named_after_a_family(tmp_path):
    (tmp_path / "mine.yaml").write_text("{}")
    with pytest.raises(AutoMLError, match="'mine' is none"):
        with_user_spaces([], tmp_path)


@pytest.mark.parametrize(
    ("name", "message"), [("lgbm", "not a model family"), ("lda", "cannot do regression")]
)
def test_an_unsuitable_family_is_refused(name, message):
    with pytest.raises(AutoMLError, match=message):
        choose_families([name], Regression())

"""Character n-grams and sentence embeddings."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

import automl
from automl.data import embeddings
from automl.runtime.embedder import Embedder

ONE_TRIAL = {"trials": 1, "outer_folds": 2, "families": "linear"}
JOBS = {"engineer": 1, "manager": 1, "surgeon": 1, "cashier": 0, "driver": 0, "plumber": 0}
WORDS = [f"w{number}" for number in range(400)]  # the even ones are praise
MINI_LM = "Xenova/all-MiniLM-L6-v2"


def misspelt(word, rng):
    at = rng.integers(len(word))
    return word[:at] + rng.choice(list("abcdefghijklmnopqrstuvwxyz")) + word[at + 1 :]


def staff(phrase, rows=300):
    rng = np.random.default_rng(0)
    jobs = rng.choice(list(JOBS), rows)
    written = [misspelt(job, rng) if rng.random() < 0.3 else job for job in jobs]
    cells = [phrase.format(job, number) for number, job in enumerate(written)]
    return pd.DataFrame({"job": cells, "y": [JOBS[job] for job in jobs]})


@pytest.mark.parametrize("phrase", ["{}", "works as a {} at site {}"], ids=["category", "text"])
def test_a_new_spelling_is_predicted_like_the_word_that_it_resembles(finished, phrase):
    model = finished(staff(phrase), trials=1, outer_folds=2, families=("linear",)).model
    new = pd.DataFrame({"job": [phrase.format(f"{job}ss", 0) for job in JOBS]})
    together = model.predict(new)

    assert together["prediction"].tolist() == list(JOBS.values())
    pd.testing.assert_frame_equal(model.predict(new[4:5]), together[4:5])


def test_nothing_is_learned_from_the_letters_of_a_level_seen_once(finished):
    frame = staff("{}")
    frame.loc[:1, ["job", "y"]] = [["жук", 1], ["дом", 0]]
    model = finished(frame, trials=1, outer_folds=2, families=("linear",)).model
    answers = model.predict(pd.DataFrame({"job": ["жук", "дом", "жуки", "лес"]}))

    assert answers["probability_1"].nunique() == 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A made-up model, which knows that the even words mean much the same, as do the odd."""
    folder = tmp_path_factory.mktemp("sentences")
    table = np.random.default_rng(0).normal(0, 0.3, (len(WORDS) + 1, 6)).astype(np.float32)
    table[:-1, 0] += np.resize([1, -1], len(WORDS))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["vectors"])],
        "words",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["texts", "tokens", 6])],
        [numpy_helper.from_array(table, "table")],
    )
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    (folder / "model.onnx").write_bytes(network.SerializeToString())
    vocabulary = {word: code for code, word in enumerate([*WORDS, "?"])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def reviews(words, rows=120):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 2
    texts = [" ".join(rng.choice(words[1 - label :: 2], 4)) for label in y]
    return pd.DataFrame({"review": texts, "y": y})


def test_a_saved_model_carries_its_embeddings_and_reads_new_words(folder, tmp_path):
    copy, uri = shutil.copytree(folder, tmp_path / "copy"), f"sqlite:///{tmp_path}/mlflow.db"
    frame, new = reviews(WORDS[:200]), reviews(WORDS[200:], rows=20)
    frame.loc[3, "review"] = None
    frame = frame.assign(shop=frame.index // 4, day=frame.index, w=frame.index % 3 + 1)
    design = {
        "group": "shop",
        "time": "day",
        "drop": "day",
        "weight": "w",
        "test": new.assign(w=1, shop=99, day=200),
    }
    result = automl.search(
        frame, "y", embeddings=copy, tracking_uri=uri, jobs=1, **design, **ONE_TRIAL
    )
    shutil.rmtree(copy)
    answers = automl.load("y", tracking_uri=uri).predict(new)

    assert answers["prediction"].tolist() == new["y"].tolist()
    assert result.test.value == 1
    assert "embeddings=" not in result.summary()
    [requirements] = tmp_path.rglob("requirements.txt")
    assert {"onnxruntime", "tokenizers"} <= {
        line.partition("==")[0] for line in requirements.read_text().split()
    }


def test_each_distinct_text_is_embedded_once(folder, monkeypatch):
    embedded, embed = [], Embedder.__call__
    monkeypatch.setattr(
        Embedder, "__call__", lambda self, text: embedded.append(text) or embed(self, text)
    )
    frame = reviews(WORDS)
    X = pd.DataFrame({"first": frame["review"], "second": frame["review"][::-1].to_numpy()})
    model = automl.AutoMLClassifier(embeddings=folder, n_jobs=1, **ONE_TRIAL).fit(X, frame["y"])

    assert sorted(embedded) == sorted({"", *frame["review"]})
    assert model.estimate_.value > 0.99


def test_the_summary_suggests_embeddings_for_free_text_and_fetches_none(tmp_path, monkeypatch):
    monkeypatch.delattr(embeddings, "load_embedder")
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    result = automl.search(reviews(WORDS[:20]), "y", tracking_uri=uri, jobs=1, **ONE_TRIAL)

    assert f"embeddings={MINI_LM!r}" in result.summary()
    assert MINI_LM in json.dumps(result.to_dict()["notes"])


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("model.onnx", None, "Found no ONNX network"),
        ("tokenizer.json", None, "Found no tokenizer.json"),
        ("model.onnx", "not a network", "Cannot embed text with"),
        ("tokenizer.json", "{", "Cannot embed text with"),
    ],
)
def test_a_faulty_folder_is_named(folder, tmp_path, file, content, complaint):
    copy, frame = shutil.copytree(folder, tmp_path / "copy"), reviews(WORDS)
    (copy / file).write_text(content) if content else (copy / file).unlink()
    with pytest.raises(automl.AutoMLError, match=complaint):
        automl.AutoMLClassifier(embeddings=copy).fit(frame[["review"]], frame["y"])


def test_embeddings_need_free_text_and_time(folder, customers):
    frame = customers()
    with pytest.raises(automl.AutoMLError, match="No column is read as free text"):
        automl.AutoMLClassifier(embeddings=folder).fit(frame.drop(columns="y"), frame["y"])
    frame = reviews(WORDS, rows=600)
    with pytest.raises(automl.AutoMLError, match="Embedding 600 texts would take"):
        automl.AutoMLClassifier(embeddings=folder, budget=0.001).fit(frame[["review"]], frame["y"])


def test_a_model_from_the_hub_knows_synonyms():
    try:
        embed = embeddings.load_embedder(MINI_LM)
    except automl.AutoMLError as error:
        if "Cannot embed" in str(error):
            raise
        pytest.skip(f"{MINI_LM} cannot be downloaded")
    tasty, delicious, late = map(embed, ["A tasty meal", "Delicious food", "The train was late"])

    assert tasty @ delicious > tasty @ late + 0.3
    assert np.isfinite(embed("word " * 5000)).all()

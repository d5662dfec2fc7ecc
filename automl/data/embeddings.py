"""Finds the sentence-embedding model that the user names, and embeds a table's texts with it."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from loky import cpu_count

from automl.data.hub import find_file
from automl.data.table import Table
from automl.messages import message
from automl.runtime.embedder import LIBRARIES, Embedder
from automl.runtime.errors import AutoMLError
from automl.runtime.features import Features
from automl.runtime.task import Array
from automl.text import count_of

EXAMPLE = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
# The first that exists is used. A quantized network makes a saved model a quarter of the size.
NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
BUDGET_SHARE = 0.5  # the most that embedding may take; the search needs the rest
TEXTS_AT_ONCE = 256  # after each such batch, the time that all will take is projected

SUGGESTION = message(
    "Free text is read by its words. To use their meaning too, pass {embeddings}, which downloads "
    "a model of English.",
    embeddings=EXAMPLE,
)


def with_embeddings(
    table: Table, model: str | None, jobs: int | None, budget: float | None
) -> Table:
    """Return the table with a vector for each text. Without a `model`, only suggest one.

    The network is pretrained and each text is embedded alone, so this learns nothing from any fold.
    """
    texts = table.features.texts
    if model is None:
        return replace(table, notes=(*table.notes, SUGGESTION)) if texts else table
    if not texts:
        raise AutoMLError(message("No column is read as free text, so leave out {embeddings}."))
    embedder = load_embedder(model)
    features = with_vectors(table.features, embedder, jobs, budget)
    return replace(table, features=features, schema=replace(table.schema, embedder=embedder))


def with_vectors(
    features: Features, embedder: Embedder, jobs: int | None, budget: float | None
) -> Features:
    """Return the features with every text embedded, so that workers need only the vectors."""
    seconds = BUDGET_SHARE * (budget or math.inf)
    vectors = _embed(embedder, [*features.texts, ""], jobs or cpu_count(), seconds)
    return replace(features, vectors=vectors)


def load_embedder(model: str) -> Embedder:
    """Load the model from a folder, or else by its name on the Hugging Face Hub."""
    if not all(map(find_spec, (*LIBRARIES, "huggingface_hub"))):
        raise AutoMLError(
            message("{embeddings} needs ONNX Runtime. In automl's folder, run: ")
            + "pip install '.[embeddings]'"
        )
    tokenizer = find_file(model, TOKENIZER)
    network = tokenizer and next(filter(None, (find_file(model, name) for name in NETWORKS)), None)
    if not (tokenizer and network):
        raise AutoMLError(
            f"Found no {'ONNX network' if tokenizer else TOKENIZER} for the embedding model "
            f"{model!r}. Name a folder, or a model that the Hugging Face Hub can be reached for, "
            f"with {TOKENIZER} and model.onnx or onnx/model.onnx, such as {EXAMPLE}."
        )
    try:
        return Embedder(network.read_bytes(), tokenizer.read_text(encoding="utf-8"))
    except Exception as error:  # ONNX Runtime's errors have no narrower base class
        raise AutoMLError(
            f"Cannot embed text with {model!r}: {str(error).rstrip('. ')}. "
            f"Name a text encoder in one ONNX file, such as {EXAMPLE}."
        ) from None


def _embed(embedder: Embedder, texts: list[str], threads: int, seconds: float) -> Array:
    """Embed each distinct text once. Refuse as soon as that is seen to take over `seconds`."""
    distinct, started = list(dict.fromkeys(texts)), time.monotonic()
    batches = math.ceil(len(distinct) / TEXTS_AT_ONCE)
    vectors: dict[str, Array] = {}
    with ThreadPoolExecutor(threads) as pool:
        for first in range(batches):
            batch = distinct[first::batches]  # spread out, in case the texts are sorted by length
            vectors.update(zip(batch, pool.map(embedder, batch), strict=True))
            needed = (time.monotonic() - started) * batches / (first + 1)
            if needed > seconds and first + 1 < batches:
                minutes = math.ceil(2 * needed / BUDGET_SHARE / 60)  # twice, to be safe
                raise AutoMLError(
                    f"Embedding {count_of(len(distinct) - 1, 'text')} would take about "
                    f"{needed:.0f} s, which leaves too little time to search. "
                    + message("Pass {budget}, or leave out {embeddings}.", budget=f"{minutes}m")
                )
    return np.array([vectors[text] for text in texts])

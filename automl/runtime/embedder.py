"""Sentence embeddings, from a pretrained network that the saved model carries."""

import hashlib
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from .task import Array

LIBRARIES = ("onnxruntime", "tokenizers")
# Unless the tokenizer has a limit of its own. Small sentence models are trained on about this many.
MAX_TOKENS = 128


class Embedder:
    """Embeds a text as the mean of a network's token vectors, scaled to a length of one.

    Texts are run one at a time: in a quantized network, a batch would change its members' vectors.
    """

    def __init__(self, network: bytes, tokenizer: str) -> None:
        """Start a session from the contents of an ONNX file and of a tokenizer.json."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use to its makers
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.network, self.tokenizer = network, tokenizer
        settings = Tokenizer.from_str(tokenizer)
        settings.padding = None
        settings.truncation = settings.truncation or Truncation(MAX_TOKENS)
        self._tokenizer = settings.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # its errors are raised as well
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = {node.name for node in self._session.get_inputs()}
        self._width = len(self._run(self._tokenizer.encode("text")))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.network + self.tokenizer.encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.network, self.tokenizer)

    def __call__(self, text: str) -> Array:
        tokens = self._tokenizer.encode(text)
        vector = self._run(tokens) if text and len(tokens) else np.zeros(self._width)
        return np.asarray(vector / (np.linalg.norm(vector) or 1), dtype=np.float32)

    def _run(self, tokens: Any) -> Array:
        known = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {name: np.array([known[name]], np.int64) for name in self._inputs & known.keys()}
        output = self._session.run(None, inputs)[0]  # one vector for each token, or for the text
        return np.asarray(output.reshape(-1, output.shape[-1]).mean(axis=0, dtype=float))


class LazyVectors:
    """Stands in for `Features.vectors`, and embeds a text when a member first asks for it."""

    def __init__(self, embedder: Embedder, texts: Sequence[str]) -> None:
        self._embedder, self._texts = embedder, (*texts, "")
        self._vectors: dict[int, Array] = {}
        self._lock = threading.Lock()  # members predict in parallel

    def __getitem__(self, position: int) -> Array:
        with self._lock:
            if position not in self._vectors:
                self._vectors[position] = self._embedder(self._texts[position])
            return self._vectors[position]

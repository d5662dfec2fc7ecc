"""Keras, with JAX as its backend, which must be chosen before it is imported. For workers only."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
from keras import ops

__all__ = ["jax", "keras", "ops"]

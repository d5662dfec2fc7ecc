"""Where each column of a shaped row belongs on a grid of (height, width, channels)."""

import math

import numpy as np

from .features import Shape
from .task import Array

MOST_COLOURS = 4


def image_positions(shape: Shape) -> Array:
    """3x32x32 has its colours first, one plane after another, as many files of images do."""
    positions = np.arange(math.prod(shape)).reshape(shape)
    if len(shape) == 2:
        return positions[:, :, None]
    return positions.transpose(1, 2, 0) if shape[0] <= MOST_COLOURS < shape[2] else positions


def sequence_positions(shape: Shape) -> Array:
    """A sequence is a grid of width one, with a channel for each feature."""
    return np.arange(math.prod(shape)).reshape(shape[0], 1, -1)


def is_sequence(shape: Shape) -> bool:
    """Whether two numbers are likelier to be steps and features than height and width."""
    return len(shape) == 2 and shape[0] > shape[1] and (shape[1] < 8 or shape[0] > 2 * shape[1])

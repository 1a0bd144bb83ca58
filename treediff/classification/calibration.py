"""Removing the bias that a batch's common style gives to some classes, without labels."""

import numpy as np
from numpy.typing import NDArray

_MIN_PICTURES_PER_CLASS = 3
_MIN_EVENNESS, _FULL_EVENNESS = 0.7, 0.85  # the perplexity of the predictions over the class count


def calibrate_scores(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """`scores` is float32[pictures, classes]. Subtracts the scores of the batch's mean picture.

    Each predicted class weighs the same in that mean. A batch that is small, or that does not
    spread over the classes, has no meaningful mean, so its scores are returned unchanged.
    """
    picture_count, class_count = scores.shape
    if picture_count < _MIN_PICTURES_PER_CLASS * class_count:
        return scores
    labels = scores.argmax(axis=1)
    frequencies = np.bincount(labels)[labels] / picture_count
    evenness = np.exp(-np.log(frequencies).mean()) / class_count
    strength = np.interp(evenness, [_MIN_EVENNESS, _FULL_EVENNESS], [0, 1])
    return scores - strength * np.average(scores, axis=0, weights=1 / frequencies)

"""Connected components of a mask, and the limit on their number."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

MAX_REGION_COUNT = 600

Window = tuple[slice, slice]


class NotFlatError(Exception):
    """The image is not flat artwork. The message says why."""


def iter_components(mask: NDArray[np.bool_]) -> Iterator[tuple[Window, NDArray[np.bool_]]]:
    """The bounding window of each 8-connected component of `mask`, and its mask there.

    The largest is first. Raises `NotFlatError` if there are far too many.
    """
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return
    cropped = mask[y : y + height, x : x + width].view(np.uint8)
    count, components, stats, _ = cv2.connectedComponentsWithStats(cropped)
    if count > 4 * MAX_REGION_COUNT:
        raise NotFlatError(f"it has more than {MAX_REGION_COUNT} regions")
    for index in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable"):
        left, top, width, height, _ = stats[index].tolist()
        window = np.s_[y + top : y + top + height, x + left : x + left + width]
        yield window, components[top : top + height, left : left + width] == index

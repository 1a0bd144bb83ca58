"""The direct interpretation of a picture: one primitive for each closed contour."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from treediff.jit.random import create_rng
from treediff.jit.types import Array, Rng
from treediff.languages.csg.annealing import anneal_leaves
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.primitives import (
    CIRCLE,
    DIFFERENCE,
    SOURCE,
    UNION,
    LeafCodec,
    convert_shape,
    decode_leaf,
    encode_leaf,
)
from treediff.languages.csg.rasterizer import insert_leaf, render_bitmap
from treediff.rendering.bitmap import pack_bitmap, unpack_bitmap
from treediff.rendering.bitmap_loss import compute_loss, create_loss
from treediff.rendering.shape_rows import COLUMNS, CORNER, HEIGHT, KIND, RECT, WIDTH, X, Y
from treediff.syntax.tables import ProgramArray

_ATTEMPTS, _MOVES = 3, 600  # for each kind of primitive
RENDERS_PER_CONTOUR = 3 * _ATTEMPTS * _MOVES
_MIN_REGION_AREA = 60  # pixels. A smaller region is a crossing of strokes
_MAX_DISTORTION = 2.6  # RMS residual in pixels, plus 1 for each 0.1 of IoU lost


def compute_nesting_depth(ink: Array) -> Array:
    """Return int64[row, column]: the number of contours of bool `ink` around each pixel."""
    depth = np.zeros(ink.shape, np.int64)
    while ink.any():
        filled = ndimage.binary_fill_holes(ink)
        depth, ink = depth + filled, filled & ~ink
    return depth


def fit_contours(codec: LeafCodec, depth: Array, max_primitives: int) -> tuple[ProgramArray, bool]:
    """Return one primitive for each contour, and whether each is a plausible hand drawing of it.

    `depth` counts the contours around each pixel. With more than `max_primitives` contours the
    program is empty.
    """
    regions, empty = [], np.zeros((1, 1 + int(codec[..., SOURCE].max())), np.int16)
    for level in range(1, depth.max() + 1):
        labels = ndimage.label(depth >= level)[0]
        large = np.flatnonzero(np.bincount(labels.ravel())[1:] >= _MIN_REGION_AREA) + 1
        regions += [(UNION if level % 2 else DIFFERENCE, labels == label) for label in large]
    if not 0 < len(regions) <= max_primitives:
        return empty, False
    program, is_plausible, rng = empty, True, create_rng(0)
    for operator, region in regions:
        leaf = _fit_leaf(codec, rng, region, empty)
        is_plausible = is_plausible and _is_hand_distortion(
            unpack_bitmap(render_bitmap(codec, leaf, SIDE)), region
        )
        program = insert_leaf(program, 0, len(program), operator, leaf[0])
    return program, is_plausible


def _fit_leaf(codec: LeafCodec, rng: Rng, region: Array, empty: ProgramArray) -> ProgramArray:
    loss = create_loss(region, region, pack_bitmap(region), area_cost=1, uncertain_area_cost=1)
    box, (rows, columns) = np.zeros(COLUMNS), np.nonzero(region)
    box[[KIND, X, Y]] = RECT, columns.mean(), rows.mean()
    box[[WIDTH, HEIGHT]] = 3.7 * columns.std(), 3.7 * rows.std()

    def fit_rule(rule: int) -> ProgramArray:
        leaf, shape = empty.copy(), box.copy()
        convert_shape(codec, rng, rule, shape)
        encode_leaf(codec, rule, shape, leaf[0])
        return anneal_leaves(codec, loss, rng, leaf, 0, _MOVES, len(rows) / 400)

    def compute_error(leaf: ProgramArray) -> float:
        """Penalize round corners, with which a rectangle imitates an ellipse."""
        shape = np.zeros(COLUMNS)
        decode_leaf(codec, leaf[0], shape)
        roundness = 2 * shape[CORNER] / max(shape[[WIDTH, HEIGHT]].min(), 1) * (shape[KIND] == RECT)
        return compute_loss(loss, render_bitmap(codec, leaf, SIDE)) * (1 + 2 * roundness**2)

    rules = range(CIRCLE + 1, len(codec))  # snapping turns ellipses into circles
    return min((fit_rule(rule) for rule in rules for _ in range(_ATTEMPTS)), key=compute_error)


def _is_hand_distortion(shape: Array, region: Array) -> bool:
    """Return whether a quadratic warp, as a hand makes, takes the mask `shape` to `region`."""
    iou = (shape & region).sum() / (shape | region).sum()
    if 10 * (1 - iou) > _MAX_DISTORTION:
        return False
    shape_points, region_points = (
        np.argwhere(one & ~ndimage.binary_erosion(one)) for one in (shape, region)
    )
    x, y = (shape_points - shape_points.mean(0)).T / SIDE
    terms, moved = np.stack([x**0, x, y, x * x, x * y, y * y], 1), shape_points.astype(float)
    region_tree = KDTree(region_points)
    for _ in range(12):
        (forward_distances, region_indices), (backward_distances, shape_indices) = (
            region_tree.query(moved),
            KDTree(moved).query(region_points),
        )
        pairs = (
            np.concatenate([terms, terms[shape_indices]]),
            np.concatenate([region_points[region_indices], region_points]),
        )
        moved = terms @ np.linalg.lstsq(*pairs)[0]
    distances = np.concatenate([forward_distances, backward_distances])
    has_notch = distances.max() > 3.5 + 4.5 * np.median(distances)
    return bool(
        np.sqrt(np.mean(distances**2)) + 10 * (1 - iou) <= _MAX_DISTORTION and not has_notch
    )

"""Exhaustive search for the best csg2d primitive at one position of a tree.

A leaf flips the pixels that it covers within a mask, so its gain is a sum of per-pixel gains. A
summed-area table gives that sum for a quad in four reads, and row sums give it for a circle. The
positive gains within reach, the potential, bound it from above, which prunes most primitives.
"""

import numpy as np

from treediff.jit.decorators import kernel, nonallocating_kernel
from treediff.jit.random import sample_uniform
from treediff.jit.types import Array, Rng
from treediff.languages.csg.config import SIDE
from treediff.languages.csg.primitives import CIRCLE, LeafCodec, encode_leaf
from treediff.languages.csg.rasterizer import render_nodes
from treediff.rendering.bitmap import Bitmap, allocate_bitmap, flip_masked
from treediff.rendering.shape_rows import ANGLE, COLUMNS, HEIGHT, WIDTH, X, Y
from treediff.syntax.tables import ProgramArray

_DIGITS, _UNIT = 16, 8  # the values of a field, and the pixels in one step
_QUAD = CIRCLE + 1
_UPRIGHT, _DIAGONAL = range(2)
_LOW, _HIGH = range(2)


def _build_quad_bounds() -> Array:
    """Return uint16[angle, axis, center, end, size]: each quad's indices into its angle's table."""
    y, x = _UNIT * np.indices((_DIGITS, _DIGITS)).reshape(2, -1, 1)
    half = _UNIT // 2 * np.arange(_DIGITS)
    reach = np.int64(half * 2**0.5)
    upright = [np.stack([c - half, c + half], 1).clip(0, SIDE) for c in (x, y)]
    diagonal = [np.stack([c - reach, c + reach + (half > 0)], 1) for c in (x + y, y - x + SIDE)]
    return np.array([upright, np.clip(diagonal, 0, 2 * SIDE)], np.uint16)


def _build_half_chords() -> Array:
    """Return int64[radius, distance]: half the pixels of a row, outwards from the center."""
    radii, distances = _UNIT * np.arange(_DIGITS)[:, None], np.arange(SIDE) + 0.5
    return np.rint(np.sqrt(np.maximum(radii**2 - distances**2, 0))).astype(np.int64)


_QUAD_BOUNDS, _HALF_CHORDS = _build_quad_bounds(), _build_half_chords()


@nonallocating_kernel
def _write_gains(weights: Array, base: Bitmap, mask: Bitmap, gains: Array) -> None:
    for row in range(SIDE):
        for word in range(len(base)):
            start, inked, flippable = 64 * word, base[word, row], mask[word, row]
            source, out = weights[row, start : start + 64], gains[row, start : start + 64]
            for bit in range(64):
                sign = 1 - 2 * np.int32(inked >> np.uint64(bit) & np.uint64(1))
                out[bit] = source[bit] * sign * np.int32(flippable >> np.uint64(bit) & np.uint64(1))


@kernel
def _search_quads(gains: Array, angle: int, noise: Array, shape: Array, best: float) -> float:
    """If a quad gains more than `best`, write it to `shape`. Return the higher gain."""
    size = (1 + angle) * SIDE + 1
    table, potential = np.zeros((size, size), np.int32), np.zeros(size, np.int32)
    for row in range(SIDE):
        for column in range(SIDE):
            u, v = (column + row + 1, row - column + SIDE) if angle else (column, row)
            table[np.uint64(u + 1), np.uint64(v + 1)] = gains[row, column]
            potential[np.uint64(u + 1)] += max(gains[row, column], 0)
    for u in range(1, size):
        above, values, total = table[u - 1], table[u], 0
        potential[u] += potential[u - 1]
        for v in range(size):
            total += values[v]
            values[v] = above[v] + total
    for center in range(_DIGITS**2):
        along, across = _QUAD_BOUNDS[angle, 0, center], _QUAD_BOUNDS[angle, 1, center]
        for width in range(_DIGITS - 1, 0, -1):
            start, end = along[_LOW, width], along[_HIGH, width]
            if potential[end] - potential[start] + 1 <= best:
                break
            low, high, bonus = table[start], table[end], noise[center] + noise[-width]
            for height in range(1, _DIGITS):
                first, last = across[_LOW, height], across[_HIGH, height]
                gain = high[last] - high[first] - low[last] + low[first] + bonus + noise[height]
                if gain > best:
                    best, shape[ANGLE] = gain, 45 * angle
                    shape[X], shape[Y] = _UNIT * (center % _DIGITS), _UNIT * (center // _DIGITS)
                    shape[WIDTH], shape[HEIGHT] = _UNIT * width, _UNIT * height
    return best


@kernel
def _search_circles(gains: Array, noise: Array, shape: Array, best: float) -> float:
    """Like `_search_quads`."""
    sums, potential = np.zeros((SIDE, SIDE + 1), np.int32), np.zeros(SIDE + 1, np.int32)
    for row in range(SIDE):
        total = positive_total = 0
        for column in range(SIDE):
            total += gains[row, column]
            positive_total += max(gains[row, column], 0)
            sums[row, column + 1] = total
        potential[row + 1] = potential[row] + positive_total
    for center in range(_DIGITS**2):
        x, y = _UNIT * (center % _DIGITS), _UNIT * (center // _DIGITS)
        for radius in range(1, _DIGITS):
            gain, end = noise[center] + 2 * noise[-radius], min(y + _UNIT * radius, SIDE)
            total, row, needed = 0, max(y - _UNIT * radius, 0), int(best - gain) - potential[end]
            while row < end and total - potential[row] >= needed:
                half = _HALF_CHORDS[radius, np.uint64(max(row - y, y - 1 - row))]
                left, right = np.uint64(max(x - half, 0)), np.uint64(min(x + half, SIDE))
                total, row = total + sums[row, right] - sums[row, left], row + 1
            if row == end and gain + total > best:
                best, shape[X], shape[Y] = gain + total, x, y
                shape[WIDTH] = shape[HEIGHT] = 2 * _UNIT * radius
    return best


@kernel
def optimize_leaf(
    codec: LeafCodec, weights: Array, rng: Rng, program: ProgramArray, leaf: int
) -> ProgramArray:
    """Replace `leaf` by the primitive that gains most. Ties are broken at random.

    `weights` is int32[SIDE, SIDE]: what each pixel gains by being inked.
    """
    buffers, without_leaf = render_nodes(codec, program, SIDE), allocate_bitmap(SIDE)
    flip_masked(buffers.ink[0], buffers.ink[leaf], buffers.influence[leaf], without_leaf)
    gains, noise = np.empty((SIDE, SIDE), np.int32), np.empty(_DIGITS**2 + _DIGITS)
    _write_gains(weights, without_leaf, buffers.influence[leaf], gains)
    for index in range(len(noise)):
        noise[index] = sample_uniform(rng) / 3  # three of these add up to less than 1
    program, shape = program.copy(), np.zeros(COLUMNS)
    best = _search_quads(gains, _UPRIGHT, noise, shape, -np.inf)
    best = _search_quads(gains, _DIAGONAL, noise, shape, best)
    rule = CIRCLE if _search_circles(gains, noise, shape, best) > best else _QUAD
    encode_leaf(codec, rule, shape, program[leaf])
    return program

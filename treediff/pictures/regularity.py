"""Evidence that contours were made by a machine: symmetry, exact lines and exact arcs."""

import numpy as np

from treediff.pictures.contours import compute_normals, resample_loop
from treediff.pictures.decoding import Array
from treediff.pictures.measurement import Contour

TO_COMPLEX = np.array([1, 1j])
MAX_CONTOUR_COUNT = 24
SYMMETRY_SAMPLE_COUNT = 1024
WINDOW_STEP_COUNT = 16
# Window lengths, as a fraction of the extent and as a minimum in pixels.
ALIGNED_WINDOW = 0.15, 14
ARC_WINDOW = 0.45, 40


def measure_regularity(contours: tuple[Contour, ...], extent: float, tolerance: float) -> float:
    """The fraction of contour length that is more regular than a hand can draw.

    `extent` is the longer side of the drawing, and `tolerance` an RMS distance, both in pixels.
    """
    loops = sorted((contour.points for contour in contours), key=len)[-MAX_CONTOUR_COUNT:]
    fractions = [_measure_loop_regularity(points, extent, tolerance) for points in loops]
    return float(np.average(fractions, weights=[len(points) for points in loops]))


def _measure_loop_regularity(points: Array, extent: float, tolerance: float) -> float:
    if _measure_asymmetry(points) < 2 * tolerance:
        return 1.0
    aligned = _extract_windows(points, max(ALIGNED_WINDOW[0] * extent, ALIGNED_WINDOW[1]))
    # The deviation from the nearest of the horizontal, vertical and diagonal directions.
    deviations = (aligned[..., None] * np.exp(0.25j * np.pi * np.arange(4))).imag.std(1).min(1)
    arcs = _extract_windows(points, max(ARC_WINDOW[0] * extent, ARC_WINDOW[1]))
    return max(
        _compute_covered_fraction(deviations < tolerance / 2),
        _compute_covered_fraction(_measure_arc_errors(arcs) < tolerance),
    )


def _measure_asymmetry(points: Array) -> float:
    """The RMS distance of a loop from its nearest reflection or half turn, in pixels."""
    samples = resample_loop(points, count=SYMMETRY_SAMPLE_COUNT)
    normals, loop = compute_normals(samples) @ TO_COMPLEX, samples @ TO_COMPLEX
    loop -= loop.mean()
    # A symmetric loop satisfies z(s) = rotation * conj(z(shift - s)), where z * z peaks.
    convolution = np.fft.ifft(np.fft.fft(loop) ** 2)
    shift = int(np.abs(convolution).argmax())
    reflected = np.roll(loop[::-1], shift + 1).conj() * np.exp(1j * np.angle(convolution[shift]))
    images = np.array([reflected, -np.roll(loop, len(loop) // 2)])
    return float(np.sqrt((((images - loop) * normals.conj()).real ** 2).mean(1)).min())


def _extract_windows(points: Array, length: float) -> Array:
    """complex128[n, WINDOW_STEP_COUNT + 1]: overlapping runs of `length` px, each centered on 0."""
    count = max(WINDOW_STEP_COUNT, round(len(points) * WINDOW_STEP_COUNT / length))
    loop = resample_loop(points, count=count) @ TO_COMPLEX
    windows = loop[(np.arange(count)[:, None] + np.arange(WINDOW_STEP_COUNT + 1)) % count]
    return np.asarray(windows - windows.mean(1, keepdims=True))


def _measure_arc_errors(windows: Array) -> Array:
    """The RMS residual of an algebraic circle fit, which includes straight lines."""
    level = windows * np.exp(-1j * np.angle(windows[:, -1:] - windows[:, :1]))
    terms = np.stack([np.ones(level.shape), level.real, np.abs(level) ** 2], axis=-1)
    normal_matrices = terms.mT @ terms + 1e-6 * np.eye(3)
    coefficients = np.linalg.solve(normal_matrices, terms.mT @ level.imag[..., None])
    return np.asarray(((terms @ coefficients)[..., 0] - level.imag).std(1))


def _compute_covered_fraction(is_regular: Array) -> float:
    """The fraction of a loop that lies in a window for which bool[n] `is_regular` holds."""
    indices = np.flatnonzero(is_regular)[:, None] + np.arange(WINDOW_STEP_COUNT)
    return np.count_nonzero(np.bincount(indices.ravel() % len(is_regular))) / len(is_regular)

"""Segmentation: from pixels to regions, with edges explained as mixtures of their two sides."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from treediff.fitting.artwork.components import MAX_REGION_COUNT, NotFlatError, iter_components
from treediff.fitting.artwork.mixtures import unmix_pixels
from treediff.fitting.artwork.paints import TRANSPARENT, to_premultiplied
from treediff.fitting.artwork.palette import (
    UNLABELED,
    Palette,
    recover_palette,
)
from treediff.fitting.artwork.quality import (
    Pixels,
    Quality,
    create_square,
    denoise_pixels,
    dilate_mask,
    erode_mask,
)
from treediff.fitting.artwork.regions import RegionMap
from treediff.fitting.artwork.thin_features import (
    compute_thresholds,
    find_thin_details,
    label_ridges,
    label_thin_features,
)
from treediff.geometry import Color, Paint

_THIN_FEATURE_ROUND_COUNT = 3
_MAX_RESIDUAL = 28  # levels
_MAX_UNEXPLAINED_FRACTION = 0.08
_MAX_NOISY_REGION_COUNT = 300
_MAX_NOISY_SPECK_COUNT = 70
_MAX_EDGE_PIXEL_COUNT = 2_000_000


def segment_image(pixels: Pixels, quality: Quality) -> RegionMap:
    """Raises `NotFlatError` if `pixels` has too many colors or regions to be flat artwork."""
    palette, labels = recover_palette(pixels, quality)
    thresholds = compute_thresholds(pixels, quality)
    if not quality.is_clean:
        is_detail = find_thin_details(pixels, thresholds, quality)
        pixels = np.where(is_detail[..., None], pixels, denoise_pixels(pixels, quality))
        _grow_interiors(pixels, labels, palette, quality)
        labels[is_detail] = UNLABELED
    is_edge = labels == UNLABELED
    edge_count = int(is_edge.sum())
    # A small lossless image may consist of edges, and still be flat.
    max_fraction = 0.6 if is_edge.size > 128**2 else 0.8 if quality.noise else 1
    if edge_count > min(max_fraction * is_edge.size, _MAX_EDGE_PIXEL_COUNT):
        raise NotFlatError(f"{edge_count / is_edge.size:.0%} of its pixels are edges or texture")
    if pixels[..., 3].min() < 128:
        palette.add_color(np.array(TRANSPARENT, float), 1)
    if not palette.paints:
        palette.add_color(pixels[0, 0].astype(float), 1)
    radius = 3 if quality.is_clean else 7 + round(2 * quality.blur) + 3 * (quality.noise > 6)
    for round_index in range(_THIN_FEATURE_ROUND_COUNT + 1):
        mixtures = unmix_pixels(
            pixels,
            is_edge,
            labels,
            palette.paints,
            quality,
            radius,
            _find_outside_label(pixels, palette.paints, quality),
        )
        if round_index == _THIN_FEATURE_ROUND_COUNT or not label_thin_features(
            pixels, labels, mixtures, palette, thresholds, quality
        ):
            break
    unexplained_fraction = (mixtures.residuals > _MAX_RESIDUAL).sum() / labels.size
    if unexplained_fraction > _MAX_UNEXPLAINED_FRACTION:
        raise NotFlatError(f"{unexplained_fraction:.0%} of its pixels match no nearby color")
    labels[mixtures.rows, mixtures.columns] = mixtures.get_dominant_labels()
    label_ridges(labels, mixtures, 0.2 if quality.is_clean else 0.35)
    _fill_unlabeled(labels)
    return _create_region_map(pixels, labels, is_edge, palette, quality)


def _grow_interiors(
    pixels: Pixels, labels: NDArray[np.int16], palette: Palette, quality: Quality
) -> None:
    """Extend each flat interior into the connected parts of its color, which noise left out."""
    tolerance = 4 + 1.5 * quality.noise
    is_unlabeled, claims = labels == UNLABELED, np.zeros(labels.shape, np.uint8)
    for label, paint in enumerate(palette.paints):
        if isinstance(paint, Color):
            color, is_seed = to_premultiplied(paint).astype(float), labels == label
            is_similar = cv2.inRange(pixels, color - tolerance, color + tolerance) > 0
            is_similar = dilate_mask(erode_mask(is_similar, 3), 3) & is_unlabeled
            count, components = cv2.connectedComponents((is_similar | is_seed).view(np.uint8))
            is_connected = np.bincount(components[is_seed], minlength=count) > 0
            is_claimed = is_similar & is_connected[components]
            labels[is_claimed] = label
            claims += is_claimed
    labels[claims > 1] = UNLABELED


def _find_outside_label(pixels: Pixels, paints: Sequence[Paint], quality: Quality) -> int:
    """The index of the ground's paint: transparency, or the color of three corners of the page.

    Where a shape nearly touches the page's edge, the ground beside it dominates no pixel.
    """
    if TRANSPARENT in paints:
        return paints.index(TRANSPARENT)
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    for index, paint in enumerate(paints):
        if isinstance(paint, Color):
            distances = abs(corners - to_premultiplied(paint)).max(1)
            if (distances <= 4 + 2 * quality.noise).sum() >= 3:
                return index
    return UNLABELED


def _fill_unlabeled(labels: NDArray[np.int16]) -> None:
    """Give each unlabeled pixel the label of the nearest labeled one."""
    is_unlabeled = labels == UNLABELED
    if is_unlabeled.all():
        labels[:] = 0
    elif is_unlabeled.any():
        for window, _ in iter_components(dilate_mask(is_unlabeled, 3)):
            is_target = labels[window] == UNLABELED
            _, nearest = cv2.distanceTransformWithLabels(
                is_target.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
            )
            labels[window] = labels[window][~is_target][nearest - 1]


def _remove_specks(
    pixels: Pixels,
    labels: NDArray[np.int16],
    is_edge: NDArray[np.bool_],
    palette: Palette,
    quality: Quality,
) -> None:
    """Merge into its surroundings each small or thin region that they explain nearly as well."""
    min_gain = 60 if quality.is_clean else 200 + 30 * quality.noise  # levels, summed over pixels
    is_speck = np.zeros(labels.shape, bool)
    specks = []
    for label in range(len(palette.paints)):
        for window, member in iter_components(labels == label):
            area = np.count_nonzero(member)
            is_small = area <= (6 if quality.is_clean else 40)
            if is_small or (area < 400 and is_edge[window][member].all()):
                is_speck[window] |= member
                specks.append((window, member))
    if not specks:
        return
    remaining = np.where(is_speck, np.int16(UNLABELED), labels)
    mixtures = unmix_pixels(pixels, is_speck, remaining, palette.paints, quality, 3)
    mixture_indices, replacements = (
        mixtures.create_index_map(labels.shape),
        mixtures.get_dominant_labels(),
    )
    losses = np.clip(mixtures.residuals - 2 * quality.noise, 0, 255)
    gains = [losses[mixture_indices[window][member]].sum() for window, member in specks]
    # Compression breaks fine detail into many fragments, of which only the strongest are kept.
    if quality.noise and len(gains) > _MAX_NOISY_SPECK_COUNT:
        min_gain = max(min_gain, sorted(gains)[-_MAX_NOISY_SPECK_COUNT])
    for (window, member), gain in zip(specks, gains, strict=True):
        if gain < min_gain:
            labels[window][member] = replacements[mixture_indices[window][member]]
    _fill_unlabeled(labels)


def _create_region_map(
    pixels: Pixels,
    labels: NDArray[np.int16],
    is_edge: NDArray[np.bool_],
    palette: Palette,
    quality: Quality,
) -> RegionMap:
    _remove_specks(pixels, labels, is_edge, palette, quality)
    regions = np.zeros_like(labels)
    max_count = _MAX_NOISY_REGION_COUNT if quality.noise else MAX_REGION_COUNT
    paints: list[Paint] = []
    areas, boxes, probes = [], [], []
    for label, paint in enumerate(palette.paints):
        for window, member in iter_components(labels == label):
            if len(paints) == max_count:
                raise NotFlatError(f"it has more than {max_count} regions")
            regions[window][member] = len(paints)
            paints.append(paint)
            areas.append(np.count_nonzero(member))
            boxes.append((window[1].start, window[0].start, window[1].stop, window[0].stop))
            depths = cv2.distanceTransform(
                np.pad(member, 1).view(np.uint8), cv2.DIST_L1, 3, dstType=cv2.CV_8U
            )
            row, column = divmod(int(depths.argmax()), depths.shape[1])
            probes.append(complex(window[1].start + column - 0.5, window[0].start + row - 0.5))
    radius = 1 if quality.is_clean else 2
    kernel = create_square(2 * radius + 1)
    is_boundary = cv2.morphologyEx(regions, cv2.MORPH_GRADIENT, kernel) > 0
    mixtures = unmix_pixels(
        pixels,
        is_boundary,
        regions,
        paints,
        quality,
        radius + 1,
        _find_outside_label(pixels, paints, quality),
    )
    return RegionMap(
        regions,
        tuple(paints),
        np.array(areas),
        np.array(boxes),
        np.array(probes),
        mixtures,
        mixtures.create_index_map(regions.shape),
        quality,
    )

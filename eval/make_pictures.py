"""Make the unlabelled pictures that the bundled csg2d-fine model is self-trained on.

    npm pack @iconify-json/mdi@1.2.3 @iconify-json/ph@1.2.2
    python eval/make_pictures.py runs/pictures iconify-json-*.tgz

The icons are Material Design Icons (Pictogrammers, Apache-2.0) and Phosphor Icons (MIT). Each
gives itself, and one of its contours filled, as `design` decomposition crops it. The other
pictures are generated assemblies that are warped and pixelated, so that no program is exact.
"""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import resvg_py
from iconify import list_icons
from PIL import Image

from treediff.jit.random import create_rng
from treediff.jit.types import Array
from treediff.languages.csg.language import CsgLanguage
from treediff.training.csg_data import generate_assembly

SIDE = 128
MAX_CONTOURS, MAX_PERIMETER = 5, 7.5 * SIDE  # more intricate icons need too many primitives


def iter_icon_masks(archives: list[Path], random: np.random.Generator) -> Iterator[Array]:
    """Yield uint8[SIDE, SIDE] coverage images, in random order."""
    documents = [
        document
        for archive in archives
        for name, document in list_icons(archive).items()
        if not name.startswith("ph:") or name.endswith("-fill")
    ]
    for index in random.permutation(len(documents)):
        png = resvg_py.svg_to_bytes(svg_string=documents[index], width=SIDE, height=SIDE)
        coverage = np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGBA"))[..., 3]
        contours, _ = cv2.findContours(
            np.uint8(coverage > 127), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )
        if not 0 < len(contours) <= MAX_CONTOURS or sum(map(len, contours)) > MAX_PERIMETER:
            continue
        yield coverage
        contour = contours[random.integers(len(contours))]
        if len(contours) > 1 and len(contour) > SIDE and random.random() < 0.5:
            yield cv2.fillPoly(np.zeros_like(coverage), [contour], 255)


def iter_warped_masks(random: np.random.Generator) -> Iterator[Array]:
    language, rng = CsgLanguage("csg2d-fine"), create_rng(int(random.integers(2**32)))
    rows, columns = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    while True:
        mask = language.render_mask(generate_assembly(language, rng, 8)).astype(np.float32)
        knots = random.normal(0, random.uniform(1, 5), (2, 4, 4)).astype(np.float32)
        dx, dy = (cv2.resize(part, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) for part in knots)
        if random.random() < 0.6:  # keep a mirror symmetry
            dx, dy = dx - dx[:, ::-1], dy + dy[:, ::-1]
        warped = cv2.remap(mask, columns + dx, rows + dy, cv2.INTER_LINEAR)
        warped = cv2.GaussianBlur(warped, (0, 0), random.uniform(0.5, 3))
        side = int(random.integers(36, 100))
        small = cv2.resize(warped, (side, side)) > random.uniform(0.25, 0.5)
        if small.mean() > 0.05:
            yield small * np.uint8(255)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("archives", type=Path, nargs="*", help="Iconify packages from npm")
    parser.add_argument("--count", type=int, default=2000, help="pictures of each of the two kinds")
    options, random = parser.parse_args(), np.random.default_rng(0)
    options.output_directory.mkdir(parents=True, exist_ok=True)
    sources = {
        "icon": iter_icon_masks(options.archives, random),
        "warped": iter_warped_masks(random),
    }
    for name, masks in sources.items():
        for index, mask in zip(range(options.count), masks, strict=False):
            image = Image.fromarray(255 - np.pad(mask, 4))
            image.save(options.output_directory / f"{name}-{index:05}.png")


if __name__ == "__main__":
    main()

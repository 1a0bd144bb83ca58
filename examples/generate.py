"""Generate gasket.jpg, a simulated scan, and logo.png from their programs."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import treediff

DIRECTORY = Path(__file__).parent
DPI = 300

GASKET = """(Design 110 80 mm (Place 55.3 39.6 1.7)
  (Fill #000000 (- (Rect 0 0 90 60 0 8) (Circle 15 0 0) (Ring 6 0 0 (Circle 2.5 24 0))
                   (Mirror x 0 (Rect 37 0 6 24 0 3)))))"""

LOGO = """(Design 512 512 px
  (Fill #14365c (Circle 240 256 256))
  (Fill #f6b73c (Circle 64 320 216))
  (Fill #2f8f83 (Triangle 96 360 208 168 320 360))
  (Fill #e8f1f2 (Triangle 224 360 320 248 416 360))
  (Fill #ffffff (Ring 12 256 256 (Star 5 256 48 16 7 -90))))"""


def simulate_scan(program: str, seed: int) -> Image.Image:
    """A dark part on a gray lid, with optical blur, uneven light and sensor noise."""
    width = round(treediff.parse(program).scene.width / 25.4 * DPI)
    coverage = np.asarray(treediff.render(program, size=width), np.float32)[..., 3:] / 255
    pixels = cv2.GaussianBlur(np.float32([225, 226, 228]) - coverage * [170, 176, 180], (0, 0), 0.9)
    pixels *= np.linspace(1, 0.94, width)[:, None]
    pixels += np.random.default_rng(seed).normal(0, 2, pixels.shape)
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    simulate_scan(GASKET, seed=0).save(DIRECTORY / "gasket.jpg", dpi=(DPI, DPI), quality=85)
    treediff.render(LOGO).save(DIRECTORY / "logo.png")

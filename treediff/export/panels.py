"""The images that explain a step: the picture, the program, and where they differ."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from treediff.export.png import render_scene_image
from treediff.export.subjects import ResultLike, has_canvas
from treediff.geometry import Fill, Primitive, Scene, expand_patterns, iter_nodes
from treediff.geometry.queries import compute_bounds, merge_layers
from treediff.geometry.scene import BLACK

if TYPE_CHECKING:
    from treediff.pictures.measurement import Measurement
    from treediff.verification.record import MissingFeature

# Blue and orange stay distinct under color blindness.
MATCHED, MISSING, EXTRA, FAINT, ACCENT = "#475569", "#2563eb", "#f97316", "#e8ecf2", "#db2777"
_COLOR_THRESHOLD = 40  # of 255
_STROKE_WINDOW = 1 / 20  # of the side: a sketch's stroke and an outline this close match
_MARGIN = 0.06  # of the side, around a design
_MAX_TARGET_SIDE = 1024  # px
_SUPERSAMPLING = 2  # of drawn lines


@dataclass(frozen=True)
class Window:
    """The square of a page that panels show."""

    left: float
    top: float
    side: float

    @classmethod
    def from_box(cls, left: float, top: float, right: float, bottom: float) -> "Window":
        side = max(right - left, bottom - top, 1e-6) * (1 + 2 * _MARGIN)
        return cls((left + right - side) / 2, (top + bottom - side) / 2, side)

    @classmethod
    def from_scene(cls, scene: Scene) -> "Window":
        """Around everything that `scene` draws, in its unit."""
        bounds = compute_bounds(replace(scene.apply_placement(), background=None))
        return cls.from_box(*bounds or (0, 0, scene.width, scene.height))

    def crop_scene(self, scene: Scene) -> Scene:
        x, y = scene.placement.x - self.left, scene.placement.y - self.top
        placement = replace(scene.placement, x=x, y=y)
        return replace(scene, width=self.side, height=self.side, placement=placement)


@dataclass(frozen=True, eq=False)
class Target:
    """The measured picture that a result's programs are shown against."""

    kind: str  # "solid", "sketch", or any other word for color
    image: Image.Image  # RGB, of `window`; one ink is black on white
    window: Window  # in the picture's pixels
    page_width: int | None  # px; None if a program's page is `window` and not the whole picture

    @classmethod
    def from_result(cls, result: ResultLike) -> "Target":
        if has_canvas(result.program):
            drawing = result.drawing
            return cls(drawing.kind, drawing.image().convert("RGB"), Window(*drawing.frame), None)
        return _create_measured_target(result.measurement)

    def crop_scene(self, scene: Scene) -> Scene:
        """`scene` with `window` as its page."""
        if self.page_width is None:
            return scene
        scale = scene.width / self.page_width
        return Window(*(length * scale for length in vars(self.window).values())).crop_scene(scene)

    def render(self, size: int) -> Image.Image:
        return self.image.resize((size, size), Image.Resampling.BICUBIC)


def _create_measured_target(measurement: "Measurement") -> Target:
    """The ink of a one-ink picture, or else the whole page in its colors."""
    paint: str | Image.Image
    if measurement.kind in ("solid", "sketch") and measurement.coverage is not None:
        mask, (x, y), paint = Image.fromarray(measurement.coverage), measurement.origin, "black"
        box = mask.point(lambda coverage: coverage // 128).getbbox() or (0, 0, *mask.size)
    else:
        paint = mask = Image.fromarray(np.asarray(measurement.rgba))
        (x, y), box = (0, 0), (0, 0, *mask.size)
    window = Window.from_box(*box)
    left, top, side = round(window.left), round(window.top), round(window.side)
    image = Image.new("L" if mask.mode == "L" else "RGB", (side, side), "white")
    image.paste(paint, (-left, -top), mask)
    image.thumbnail((_MAX_TARGET_SIDE, _MAX_TARGET_SIDE))
    window = Window(x + left, y + top, side)
    return Target(measurement.kind, image.convert("RGB"), window, measurement.size[0])


def render_panel(scene: Scene, size: int) -> Image.Image:
    return render_scene_image(scene, size, size, "RGB")


def clear_outside_page(image: Image.Image, scene: Scene, cropped_scene: Scene) -> Image.Image:
    """`image` shows `cropped_scene`. Return it with white wherever `scene` has no page."""
    x = cropped_scene.placement.x - scene.placement.x
    y = cropped_scene.placement.y - scene.placement.y
    scale = image.width / cropped_scene.width
    box = np.array([x, y, x + scene.width, y + scene.height]) * scale
    whole_pixels = np.r_[np.ceil(box[:2] - 1e-6), np.floor(box[2:] + 1e-6)]
    left, top, right, bottom = whole_pixels.clip(0, image.width).astype(int).tolist()
    cleared = Image.new("RGB", image.size, "white")
    cleared.paste(image.crop((left, top, max(left, right), max(top, bottom))), (left, top))
    return cleared


def draw_focus(image: Image.Image, focus: tuple[float, float]) -> Image.Image:
    """Draw a ring at `focus`, which is in fractions of the image's side."""
    center, width = [fraction * image.width for fraction in focus], max(1, image.width // 85)
    draw, radius = ImageDraw.Draw(image), image.width / 16
    draw.circle(center, radius + width / 2, outline="white", width=2 * width)
    draw.circle(center, radius, outline=ACCENT, width=width)
    return image


def render_overlay(target: Target, scene: Scene, size: int) -> Image.Image:
    """The outline of every primitive of `scene`, which is cropped, over the faded picture."""
    image = target.render(size * _SUPERSAMPLING)
    image = Image.blend(image, Image.new("RGB", image.size, "white"), 0.7)
    draw, scale = ImageDraw.Draw(image), image.width / scene.width
    for layer in scene.apply_placement().layers:
        for shape in iter_nodes(expand_patterns(layer.shape)):
            if isinstance(shape, Primitive):
                points = shape.get_outline().flatten(0.3 / scale) * scale - (0.5 + 0.5j)
                draw.line([(p.real, p.imag) for p in points.tolist()], ACCENT, _SUPERSAMPLING)
    return image.reduce(_SUPERSAMPLING)


def render_difference(target: Target, scene: Scene, size: int) -> Image.Image:
    """Blue for what `scene`, which is cropped, lacks, and orange for what it draws wrongly."""
    expected = np.asarray(target.render(size), int)
    if target.kind in ("solid", "sketch"):
        scene = replace(scene, layers=(Fill(BLACK, merge_layers(scene)),), background=None)
    actual = np.asarray(render_panel(scene, size), int)
    is_ink, is_expected = actual[..., 0] < 128, expected[..., 0] < 128
    if target.kind == "solid":
        error = (actual - expected)[..., 0]
        masks = [(MATCHED, is_ink | is_expected), (MISSING, error > 127), (EXTRA, error < -127)]
    elif target.kind == "sketch":
        is_edge = is_ink & _dilate(~is_ink, 3)
        is_expected, window = expected[..., 0] < 200, int(size * _STROKE_WINDOW) | 1
        masks = [
            (FAINT, is_ink),
            (EXTRA, is_edge & ~_dilate(is_expected, window)),
            (MISSING, is_expected),
            (MATCHED, is_expected & _dilate(is_edge, window)),
        ]
    else:
        # Resampling changes edge pixels, so a pixel may take any value of its neighborhood.
        image = Image.fromarray(expected.astype(np.uint8))
        low, high = image.filter(ImageFilter.MinFilter()), image.filter(ImageFilter.MaxFilter())
        error = np.maximum(np.asarray(low) - actual, actual - np.asarray(high)).max(2)
        is_wrong, is_blank = error > _COLOR_THRESHOLD, (actual == 255).all(2)
        masks = [(FAINT, ~is_blank), (EXTRA, is_wrong), (MISSING, is_wrong & is_blank)]
    image = Image.new("RGB", (size, size), "white")
    for color, mask in masks:
        image.paste(color, mask=Image.fromarray(mask))
    return image


def draw_missing_features(
    image: Image.Image, window: Window, features: Iterable["MissingFeature"]
) -> Image.Image:
    """Draw a box around each feature. One outside `window` is marked at the nearest border."""
    draw, scale, padding = ImageDraw.Draw(image), image.width / window.side, image.width / 50
    for feature in features:
        corner = np.array([feature.x - window.left, feature.y - window.top])
        corners = np.array([corner, corner + np.array([feature.width, feature.height])]) * scale
        box = corners.clip(padding, image.width - 1 - padding) + np.array([[-padding], [padding]])
        draw.rectangle(box.ravel().tolist(), outline=ACCENT, width=max(2, image.width // 128))
    return image


def _dilate(mask: NDArray[np.bool_], window: int) -> NDArray[np.bool_]:
    image = Image.fromarray(mask).convert("L")
    return np.asarray(image.filter(ImageFilter.BoxBlur(window // 2))) > 0

"""CSS color names, and which paints a name refers to."""

import colorsys

from PIL import ImageColor

from treediff.geometry import Color
from treediff.instructions.errors import StepError

# The hue in degrees at which each basic color ends.
_HUE_LIMITS = (
    (14, "red"), (43, "orange"), (68, "yellow"), (165, "green"), (192, "cyan"), (255, "blue"),
    (315, "purple"), (342, "pink"), (360, "red"),
)  # fmt: skip
_HUE_MARGIN = 10  # degrees within which a neighboring name also fits


def is_color_name(word: str) -> bool:
    return word in ImageColor.colormap


def parse_color(text: str) -> Color:
    try:
        return Color(*ImageColor.getrgb(text.replace(" ", "")))
    except ValueError:
        raise StepError(f"a color must be a CSS name or #rrggbb, got {text!r}") from None


def _get_hue_name(hue: float) -> str:
    return next(name for limit, name in _HUE_LIMITS if hue % 360 <= limit)


def list_color_names(color: Color) -> list[str]:
    """The basic names that fit `color`, best first."""
    turn, saturation, value = colorsys.rgb_to_hsv(*(channel / 255 for channel in color[:3]))
    if saturation < 0.15 or saturation * value < 0.1:
        if value < 0.3:
            return ["black", "gray"] if value > 0.1 else ["black"]
        return ["white"] if value > 0.92 else ["gray"]
    names = [_get_hue_name(360 * turn + offset) for offset in (0, -_HUE_MARGIN, _HUE_MARGIN)]
    if ("orange" in names and value < 0.7) or (
        names[0] == "red" and value < 0.7 and saturation < 0.8
    ):
        return ["brown", *names]
    return ["pink", *names] if names[0] == "red" and saturation < 0.5 else names

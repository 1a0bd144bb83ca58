"""Generates csg2d-fine targets shaped like manufactured objects: frames, brackets and icons.

Independent random primitives rarely share an edge, a thickness or an axis of symmetry. The
outlines of parts and icons nearly always do.
"""

import math
from random import Random
from typing import NamedTuple


class Part(NamedTuple):
    """One primitive in canvas pixels, with the operator that joins it to the earlier parts."""

    head: str  # "Circle", "Ellipse", "Rect" or "Triangle"
    numbers: tuple[float, ...]  # x, y, width, height, angle, corner; or three vertices
    is_subtracted: bool = False


Point = tuple[float, float]
_SIZE = 112.0  # the longer side of an assembly, whose center is the origin


def _sample_log_uniform(random: Random, low: float, high: float) -> float:
    return low * (high / low) ** random.random()


def _create_box(x1: float, y1: float, x2: float, y2: float, corner: float = 0) -> Part:
    return Part("Rect", ((x1 + x2) / 2, (y1 + y2) / 2, abs(x2 - x1), abs(y2 - y1), 0, corner))


def _create_circle(x: float, y: float, diameter: float) -> Part:
    return Part("Circle", (x, y, diameter, diameter, 0, 0))


def _create_bar(start: Point, end: Point, thickness: float, corner: float) -> Part:
    (x1, y1), (x2, y2) = start, end
    length, angle = math.dist(start, end) + thickness, math.degrees(math.atan2(y2 - y1, x2 - x1))
    return Part("Rect", ((x1 + x2) / 2, (y1 + y2) / 2, length, thickness, angle, corner))


def _sample_filler(random: Random, x: float, y: float, width: float, height: float) -> Part:
    """A random primitive that fills the box centered on (`x`, `y`)."""
    choice, shorter = random.random(), min(width, height)
    if choice < 0.35:
        return Part("Rect", (x, y, width, height, 0, 0))
    if choice < 0.62:
        return Part("Rect", (x, y, width, height, 0, shorter * min(random.uniform(0.05, 0.6), 0.5)))
    if choice < 0.76:
        return _create_circle(x, y, (width + height) / 2)
    if choice < 0.86:
        return Part("Ellipse", (x, y, width, height, 0, 0))
    dx, dy = width / 2, random.choice((-0.5, 0.5)) * height
    apex = x + dx * random.choice((0, 0, 0, -1, 1))
    return Part("Triangle", (apex, y - dy, x - dx, y + dy, x + dx, y + dy))


def _mirror_part(part: Part, axis: int) -> Part:
    numbers = list(part.numbers)
    for index in range(axis, 6, 2) if part.head == "Triangle" else (axis, 4):
        numbers[index] = -numbers[index]
    return part._replace(numbers=tuple(numbers))


def _transpose_part(part: Part) -> Part:
    a, b, c, d, e, f = part.numbers
    return part._replace(numbers=(b, a, d, c, *((f, e) if part.head == "Triangle" else (-e, f))))


def _sample_frame(random: Random, count: int, width: float, height: float) -> list[Part]:
    """Connected bars and panels whose ends lie on a few shared guide lines."""
    thickness = _sample_log_uniform(random, 4, 17)
    rounding = random.choice((0, 0, 0, 0.5, random.uniform(0.1, 0.5)))
    right, bottom = max(width - thickness, 8) / 2, max(height - thickness, 8) / 2
    inner, is_symmetric = right * random.uniform(0.25, 0.9), random.random() < 0.65
    guides = (
        [-right, right, -right, right, 0, inner, -inner],
        [-bottom, bottom, -bottom, bottom, *(random.uniform(-0.7, 0.7) * bottom for _ in range(2))],
    )
    anchors = [(random.choice(guides[0][:2]), random.choice(guides[1]))]
    parts: list[Part] = []
    axis = 0
    while len(parts) < count:
        x, y = start = random.choice(anchors)
        far_x, far_y = (
            random.choice([guide for guide in lines if abs(guide - near) > 3])
            for lines, near in zip(guides, start, strict=True)
        )
        if is_symmetric and abs(x) > 3 and random.random() < 0.8:
            far_x = -x
        size = thickness * (1 if random.random() < 0.55 else _sample_log_uniform(random, 0.6, 2.2))
        choice = random.random()
        if choice < (0.2 if parts else 0.35):
            box = (x + far_x) / 2, (y + far_y) / 2, abs(far_x - x) + size, abs(far_y - y) + size
            part, end = _sample_filler(random, *box), (far_x, y)
        elif choice < 0.28 and parts:
            part, end = _sample_filler(random, x, y, *(size * random.uniform(1.2, 3.5),) * 2), start
        else:
            end = (x, far_y) if axis else (far_x, y)
            if choice > 0.94:
                end = far_x, far_y
            elif choice > 0.76 and axis:
                end = x + random.gauss(0, 0.2) * (far_y - y), far_y
            part = _create_bar(start, end, size, size * rounding)
        axis = 1 - axis if random.random() < 0.75 else axis
        parts += [part, _mirror_part(part, 0)] if is_symmetric else [part]
        if is_symmetric and part.head != "Triangle" and abs(part.numbers[0]) < 1e-6:
            parts.pop()
        crossings = [(x, guide) for guide in guides[1] if (guide - y) * (guide - end[1]) < 0]
        crossings *= end[0] == x
        crossings += [(guide, y) for guide in guides[0] if (guide - x) * (guide - end[0]) < 0]
        anchors += [end, end, *random.sample(crossings, min(len(crossings), 2))]
    return parts


def _sample_edge_feature(random: Random, body: Part) -> Part:
    """A tab, boss, notch or chamfer on the outline of `body`."""
    width, height = body.numbers[2:4]
    x, y = random.choice((0, 0, 0.5, random.uniform(0, 0.5))), random.choice((-0.5, 0.5))
    if body.head != "Rect":
        x, y = x / math.hypot(x, y) / 2, y / math.hypot(x, y) / 2
    size = [width * random.uniform(0.12, 0.9), height * random.uniform(0.12, 1.1)]
    if random.random() < 0.3:
        x, y = y, x
    x, y = x * width, y * height
    if random.random() < 0.15:
        part = Part("Rect", (x, y, size[0], size[0], 45, random.choice((0, 0, size[0] / 8))))
    else:
        part = _sample_filler(random, x, y, *size)
    if part.head == "Rect" and not part.numbers[4] and random.random() < 0.3:  # flush with a side
        part = part._replace(numbers=((width - size[0]) / 2, *part.numbers[1:]))
    return part._replace(is_subtracted=random.random() < 0.45)


def _sample_cutout(random: Random, body: Part, stroke: float) -> list[Part]:
    """Holes, slots, windows and glyph strokes inside `body`."""
    width, height, angle, corner = body.numbers[2:]
    x = random.choice((0, 0, random.uniform(-0.35, 0.35), random.uniform(0.15, 0.4))) * width
    y = random.choice((0, random.uniform(-0.38, 0.38))) * height
    free_width, free_height = width - 2 * abs(x), height - 2 * abs(y)
    diameter = min(free_width, free_height) * random.uniform(0.15, 0.8)
    choice, cap = random.random(), random.choice((0, 0.5, 0.5)) * stroke
    if choice < 0.27:
        parts = [_create_circle(x, y, diameter)]
    elif choice < 0.45:
        size = free_width * random.uniform(0.2, 0.9), free_height * random.uniform(0.2, 0.9)
        parts = [_sample_filler(random, x, y, *size)]
    elif choice < 0.55:
        rim = min(stroke, min(width, height) / 3)
        inset = width - 2 * rim, height - 2 * rim, angle, max(corner - rim, 0)
        island = _sample_filler(
            random, 0, 0, *(side * random.uniform(0.3, 0.8) for side in inset[:2])
        )
        window = Part(body.head, (0, 0, *inset), True)
        return [window, island] if random.random() < 0.5 else [window]
    elif choice < 0.63:
        ring = _create_circle(x, y, diameter + stroke)._replace(is_subtracted=True)
        return [ring, _create_circle(x, y, max(diameter - stroke, 4))]
    else:
        angle = random.choice((0, 0, 0, 90, 90, 45, -45, random.uniform(0, 180)))
        length = (free_height if angle == 90 else free_width) * random.uniform(0.3, 1.1)
        turns = (0, 90) if random.random() < 0.3 else (0,)
        parts = [Part("Rect", (x, y, length, stroke, angle + turn, cap)) for turn in turns]
    return [part._replace(is_subtracted=True) for part in parts]


def _sample_plate(random: Random, count: int, width: float, height: float) -> list[Part]:
    """One body with features on its outline, cutouts, or both."""
    body = _sample_filler(random, 0, 0, width, height)
    if body.head == "Triangle":
        body = Part("Rect", (0, 0, width, width, 45, random.uniform(0, 0.2) * width))
    stroke, cutout_fraction = random.uniform(5, 14), random.choice((0, 0.6, 0.6, 1))
    symmetry = random.choice(((), (0,), (0,), (0, 1)))
    parts = [body]
    while len(parts) < count:
        if random.random() < cutout_fraction:
            added = _sample_cutout(random, body, stroke)
        else:
            added = [_sample_edge_feature(random, body)]
        for axis in symmetry:
            added += [_mirror_part(part, axis) for part in added if abs(part.numbers[axis]) > 3]
        parts += added
    return parts


def _sample_row(random: Random, count: int, width: float, height: float) -> list[Part]:
    """A stack of primitives along one axis: a stepped shaft, a pedestal or a bar chart."""
    gap, is_repeated = random.choice((-2, -2, random.uniform(4, 12))), random.random() < 0.35
    is_flush, seed, parts, y = random.random() < 0.3, random.random(), [], -height / 2
    count = min(count, 5)
    for _ in range(count):
        source = Random(seed) if is_repeated else random
        size = width * source.uniform(0.12, 1), height / count * source.uniform(0.3, 1.7)
        parts.append(_sample_filler(source, is_flush * size[0] / 2, y + size[1] / 2, *size))
        y += size[1] + (abs(gap) if is_repeated else gap)
    return parts


def sample_assembly(random: Random, max_primitives: int) -> list[Part]:
    """Parts around the origin, to be combined from first to last."""
    count = min(2 + int(max_primitives * random.random() ** 1.2), max_primitives)
    width, height = _SIZE, _SIZE * min(random.uniform(0.35, 1.25), 1)
    if random.random() < 0.5:
        width, height = height, width
    sample_parts = random.choices((_sample_frame, _sample_plate, _sample_row), (0.45, 0.45, 0.1))[0]
    parts = sample_parts(random, count, width, height)[: max_primitives + 1]
    return list(map(_transpose_part, parts)) if random.random() < 0.2 else parts

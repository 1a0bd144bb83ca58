"""Selecting shapes by description, with the image-text classifier."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PIL import Image

from treediff.classification.encoder import Embeddings, load_encoder
from treediff.geometry import Difference, Fill, Placement, Scene
from treediff.geometry.scene import BLACK, WHITE, Color
from treediff.instructions.errors import InstructionError
from treediff.instructions.operations.colors import list_color_names
from treediff.instructions.operations.listing import ListedShape, compute_bounds
from treediff.instructions.operations.regions import KINDS
from treediff.instructions.values import Design
from treediff.rendering.scene_raster import rasterize_scene

MAX_CANDIDATES = 48  # each takes a third of a second
_IMAGE_SIZE = 224  # px
_MARGIN_FACTOR = 1.4
_TEMPLATE = "an icon of a {}."
# A shape is the described thing only if that fits it better than each of these.
_ALTERNATIVES = (
    *KINDS, "rounded rectangle", "dot", "bar", "ring", "blob", "cross", "heart", "arrow", "leaf",
    "crescent", "cloud", "drop", "gear", "house", "animal", "letter", "flower",
)  # fmt: skip


def _render_object(members: list[ListedShape], design: Design) -> Image.Image:
    """The shapes alone on white, with their holes."""
    center, size = compute_bounds(members)
    side = _MARGIN_FACTOR * max(size.real, size.imag)
    cutters = [s for s in design.shapes if s.is_cutter and not s.is_implicit]
    layers = []
    for member in members:
        holes = [c.shape for c in cutters if c.layer_index == member.layer_index]
        shape = (
            Difference((member.shape, *holes)) if holes and not member.is_cutter else member.shape
        )
        is_visible = not member.is_cutter and list_color_names(member.color)[0] != "white"
        layers.append(Fill(Color(*member.color[:3]) if is_visible else BLACK, shape))
    page = Scene(side, side, design.scene.unit, tuple(layers), WHITE)
    page = replace(page, placement=Placement(side / 2 - center.real, side / 2 - center.imag))
    return Image.fromarray(rasterize_scene(page, _IMAGE_SIZE, _IMAGE_SIZE)).convert("RGB")


@lru_cache(maxsize=1)
def _embed_objects(design: Design) -> tuple[list[list[ListedShape]], Embeddings]:
    """Groups of shapes that look alike, and their embeddings. Overlapping shapes are one object."""
    members_by_component: dict[int, list[ListedShape]] = {}
    for shape in design.shapes:
        members_by_component.setdefault(shape.component, []).append(shape)
    copies_by_paths: dict[frozenset, list[list[ListedShape]]] = {}
    for members in members_by_component.values():
        paths = frozenset((member.address[0], member.is_cutter) for member in members)
        copies_by_paths.setdefault(paths, []).append(members)
    if (count := len(copies_by_paths)) > MAX_CANDIDATES:
        limit = f"at most {MAX_CANDIDATES} distinct shapes"
        raise InstructionError(f"a description can select among {limit}, got {count}")
    images = (_render_object(copies[0], design) for copies in copies_by_paths.values())
    groups = [[s for members in copies for s in members] for copies in copies_by_paths.values()]
    return groups, load_encoder().encode_images(images).embeddings


def filter_by_description(design: Design, description: str) -> list[ListedShape]:
    """The shapes that are classified as `description`, among it and common alternatives."""
    groups, embeddings = _embed_objects(design)
    words = description.lower().split()
    words = words[1:] if words[:1] in (["the"], ["a"], ["an"]) else words
    stems = {word.removesuffix("s") for word in words}
    names = [" ".join(words), *(name for name in _ALTERNATIVES if name not in stems)]
    texts = load_encoder().encode_texts([_TEMPLATE.format(name) for name in names])
    is_match = np.argmax(embeddings @ texts.T, axis=1) == 0
    return [
        shape for group, match in zip(groups, is_match, strict=True) if match for shape in group
    ]

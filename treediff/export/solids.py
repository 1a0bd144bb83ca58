"""What DXF, STL and OpenSCAD share: the material, in a frame whose y runs up."""

from treediff.errors import UsageError
from treediff.geometry import Outline, Placement, Scene, Transform
from treediff.geometry.booleans import resolve_shape
from treediff.geometry.queries import merge_layers


def get_solid_transform(scene: Scene) -> Transform:
    """From model coordinates to a solid's, in which y runs up. One pixel is one millimeter.

    A model that is placed on its page keeps its datum. Otherwise the origin is the page's corner.
    """
    has_datum = scene.placement != Placement()
    return Transform.from_reflection("y", 0 if has_datum else scene.height / 2)


def resolve_solid(scene: Scene) -> list[Outline]:
    """The material's loops, with y up: outer loops counterclockwise, each before its holes."""
    transform = get_solid_transform(scene)
    outlines = [o.transform(transform).reverse() for o in resolve_shape(merge_layers(scene))]
    if not outlines:
        raise UsageError("the program draws nothing, so there is no solid to export")
    return outlines

"""Choosing the check for each kind of picture."""

from treediff.geometry import Scene
from treediff.pictures.measurement import Measurement
from treediff.verification.record import Verification


def verify_scene(scene: Scene, measurement: Measurement) -> Verification:
    """Check `scene`, whose page is the measured picture, at the picture's full resolution."""
    if measurement.kind == "solid":
        from treediff.verification.solid import verify_solid

        return verify_solid(scene, measurement)
    if measurement.kind == "sketch":
        from treediff.verification.sketch import verify_sketch

        return verify_sketch(scene, measurement)
    from treediff.verification.color import verify_colors

    return verify_colors(scene, measurement)

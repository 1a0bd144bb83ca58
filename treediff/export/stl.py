"""Binary STL in millimeters: the material of a scene, extruded along z."""

import manifold3d
import numpy as np
import shapely

from treediff.errors import UsageError
from treediff.export.solids import resolve_solid
from treediff.geometry import Scene
from treediff.geometry.booleans import RELATIVE_TOLERANCE

_HEADER = b"treediff, millimeters".ljust(80)
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("vertices", "<f4", (3, 3)), ("attributes", "<u2")])
_MAX_TOLERANCE = 0.002  # mm between a curve and its facets


def encode_stl(scene: Scene, thickness: float) -> bytes:
    outlines = resolve_solid(scene)
    extent = max(abs(edge.start) for outline in outlines for edge in outline.edges)
    tolerance = min(RELATIVE_TOLERANCE * extent, max(_MAX_TOLERANCE, 2e-6 * extent))
    rings = [outline.flatten(tolerance)[:-1] for outline in outlines]
    section = manifold3d.CrossSection([np.c_[ring.real, ring.imag] for ring in rings])
    if section.is_empty():
        raise UsageError(f"the program draws nothing wider than {tolerance:g} mm")
    mesh = _bridge_contacts(section, tolerance).extrude(thickness).to_mesh64()
    corners = mesh.vert_properties[mesh.tri_verts][..., :3]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.zeros(len(corners), _TRIANGLE)
    triangles["vertices"] = corners
    triangles["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1), 1e-300)[:, None]
    return _HEADER + len(triangles).to_bytes(4, "little") + triangles.tobytes()


def _bridge_contacts(section: manifold3d.CrossSection, size: float) -> manifold3d.CrossSection:
    """`section` with a patch of radius `size` wherever two of its vertices coincide.

    STL identifies vertices by position, so an edge at which two corners touch would have four
    faces, and the mesh would not be watertight.
    """
    vertices = np.concatenate(section.to_polygons())
    points = shapely.points(vertices)
    first, second = shapely.STRtree(points).query(points, "dwithin", size / 4)
    patch = manifold3d.CrossSection.circle(size, 5).rotate(1)  # parallel to no common edge
    centers = {tuple(center) for center in np.round(vertices[first[first < second]] / size * 2)}
    patches = [patch.translate((x * size / 2, y * size / 2)) for x, y in sorted(centers)]
    return manifold3d.CrossSection.batch_boolean([section, *patches], manifold3d.OpType.Add)

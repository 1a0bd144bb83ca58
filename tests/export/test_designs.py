"""Exports of the design language, read by other tools."""

import io
import json
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import resvg_py
from PIL import Image

import treediff
from treediff import export
from treediff.errors import UsageError
from treediff.geometry.queries import compute_area
from treediff.rendering.scene_raster import rasterize_scene

GASKET = treediff.parse(
    "(Design 110 80 mm (Fill #333333 (- (Rect 55 40 90 60 0 8) (Circle 15 55 40)"
    " (Ring 6 55 40 (Circle 2.5 79 40)) (Mirror x 55 (Rect 18 30 6 24 0 3)))))",
    "design",
)
SHAPES = [
    "(Mirror y 20 (Path 5 20 (V 8 2) (H 20) (A 30 12 70) (C 35 12 38 15 30 20)))",
    "(+ (Grid 2 3 12 9 (Ngon 5 6 6 4 10 1)) (Copies 1 14 0 26 (Star 5 33 7 6 2 15)))",
    "(Rotate 20 20 20 (& (Ellipse 20 18 36 20 10) (Polygon 2 2 38 6 20 38) (Circle 17 20 20)))",
    "(Stroke 2 (+ (Ring 3 20 20 (Rect 30 20 6 9 20)) (Open 2 4 (H 9) (A 9 12 180))))",
    "(+ (Stroke 3 square miter (Open 4 4 (H 30) (L 20 12))) (Triangle 4 20 30 24 9 38))",
    "(+ (Grid 2 2 16 16 (Rect 8 8 8 8)) (Rect 16 16 8 8) (Circle 4 32 8))",  # point contacts
]
GRADIENT = "(Linear 0 0 40 30 #ff0000 0.3 #00ff0080 #0000ff)"


def parse_layers(layers, unit="px"):
    return treediff.parse(f"(Design 40 40 {unit} {layers})", "design")


def rasterize_svg(svg):
    png = resvg_py.svg_to_bytes(svg_string=svg.decode(), skip_system_fonts=True)
    return Image.open(io.BytesIO(bytes(png))).convert("RGBA")


def compute_mismatch(actual, expected):
    """The fraction of pixels that differ by more than anti-aliasing does."""
    actual, expected = (np.asarray(image.convert("RGBa"), int) for image in (actual, expected))
    return (abs(actual - expected).max(2) > 80).mean()


def read_stl_triangles(content):
    records = np.frombuffer(content, [("values", "<f4", (4, 3)), ("", "<u2")], offset=84)
    return records["values"][:, 1:].astype(float)


def list_tags(svg):
    return [element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("paint", "unit"), [("#ff000080", "px"), (GRADIENT, "px"), ("#000000", "mm")]
)
def test_svg_matches_the_rasterizer(shape, paint, unit):
    program = parse_layers(
        f"(Place 2 -1 4) (Fill #00ff00 (Circle 3 9 9)) (Fill {paint} {shape})", unit
    )
    expected = Image.fromarray(rasterize_scene(program.scene, 200, 200))
    assert compute_mismatch(rasterize_svg(export.encode(program, ".svg", 200)), expected) < 2e-4


def test_svg_keeps_shapes_strokes_and_copies():
    layers = "(Fill #0000ff (+ (Rect 9 9 8 8) (Circle 5 12 12))) (Fill #ffcc00 (Ring 3 20 20 {}))"
    svgs = [
        export.encode(parse_layers(layers.format(f"(Stroke 1 (Star 5 30 20 {radius} 2))")), ".svg")
        for radius in (4, 5)
    ]
    assert list_tags(svgs[0])[2:] == ["g", "rect", "circle", "g", "polygon", "use", "use"]
    first_ids, second_ids = (set(re.findall(rb' id="(.*?)"', svg)) for svg in svgs)
    assert first_ids
    assert not first_ids & second_ids


def test_svg_merges_abutting_shapes():
    svg = export.encode(parse_layers("(Fill #ff0000 (Mirror x 20.5 (Rect 15.5 20 10 10)))"), ".svg")
    assert rasterize_svg(svg).getpixel((20, 20)) == (255, 0, 0, 255)


def test_svg_of_a_part_is_one_path_at_physical_size():
    svg = export.encode(GASKET, ".svg")
    assert list_tags(svg) == ["svg", "desc", "path"]
    assert b'width="110mm" height="80mm"' in svg


def test_dxf_has_circles_and_closed_loops_with_y_up():
    document = ezdxf.read(io.StringIO(export.encode(GASKET, ".dxf").decode()))
    circles, loops = (document.modelspace().query(kind) for kind in ("CIRCLE", "LWPOLYLINE"))
    assert document.header["$INSUNITS"] == 4
    assert sorted(circle.dxf.radius for circle in circles) == [2.5] * 6 + [15]
    assert sorted(len(loop) for loop in loops if loop.closed and loop.has_arc) == [6, 6, 8]
    assert np.mean([point[1] for point in loops[1].get_points()]) == pytest.approx(50)


@pytest.mark.parametrize("shape", SHAPES)
def test_stl_is_watertight(shape):
    program = parse_layers(f"(Fill #000000 {shape})", "mm")
    triangles = read_stl_triangles(export.encode(program, ".stl", thickness=3))
    edges = Counter((tuple(t[i - 1]), tuple(t[i])) for t in triangles.tolist() for i in range(3))
    assert all(count == 1 == edges[end, start] for (start, end), count in edges.items())
    volume = np.linalg.det(triangles).sum() / 6
    assert volume == pytest.approx(3 * compute_area(program.scene), rel=1e-3)


def render_openscad(program, directory, *options):
    """The flat outline, on the program's page."""
    treediff.save(program, source := directory / "part.scad")
    output = directory / "part.svg"
    command = ["openscad", "--hardwarnings", "-D", "thickness=0", *options, "-o", output, source]
    subprocess.run(command, check=True, capture_output=True)
    width, height = program.scene.width, program.scene.height
    root = ElementTree.parse(output).getroot()
    root.attrib = {"viewBox": f"0 {-height} {width} {height}", "width": f"{5 * width}"}
    root.set("height", f"{5 * height}")
    root.find("{*}path").attrib |= {"fill": "black", "stroke": "none"}
    return rasterize_svg(ElementTree.tostring(root))


@pytest.mark.parametrize("shape", SHAPES)
def test_openscad_matches_the_rasterizer(shape, tmp_path):
    program = parse_layers(f"(Fill #000000 {shape})", "mm")
    expected = Image.fromarray(rasterize_scene(program.scene, 200, 200))
    assert compute_mismatch(render_openscad(program, tmp_path), expected) < 2e-4


def test_openscad_bolt_circle_has_three_parameters(tmp_path):
    options = "-D", "ring1_count=4", "-D", "ring1_diameter=44", "-D", "circle2_diameter=8"
    text = str(GASKET).replace("6 55 40 (Circle 2.5 79", "4 55 40 (Circle 4 77")
    expected = rasterize_scene(
        treediff.parse(text.replace("333333", "000000"), "design").scene, 550, 400
    )
    actual = render_openscad(GASKET, tmp_path, *options)
    assert compute_mismatch(actual, Image.fromarray(expected)) < 2e-4
    assert (
        "ring1_count = 6; // 1\nring1_diameter = 48; // 0.1" in (tmp_path / "part.scad").read_text()
    )


def test_png_of_a_part_is_transparent_and_has_its_resolution():
    image = Image.open(io.BytesIO(export.encode(GASKET.scene, ".png")))
    assert (image.size, image.getpixel((0, 0))[3]) == ((1299, 945), 0)
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_json_describes_patterns():
    record = json.loads(export.encode(GASKET, ".json"))
    circle = {"shape": "circle", "x": 79, "y": 40, "radius": 2.5}
    expected = {"operator": "ring", "x": 55, "y": 40, "count": 6, "parts": [circle]}
    assert record["scene"]["parts"][0]["parts"][2] == expected
    assert (record["format"], record["page"]["unit"]) == (2, "mm")


@pytest.mark.parametrize("thickness", [0, -1, float("nan"), float("inf")])
def test_invalid_thickness_is_rejected(thickness):
    with pytest.raises(UsageError, match=f"got {thickness}"):
        export.encode(GASKET, ".stl", thickness=thickness)


def test_empty_design_has_no_solid():
    with pytest.raises(UsageError, match="draws nothing"):
        export.encode(parse_layers(""), ".stl")


def test_openscad_imports_the_svg_with_its_holes(tmp_path):
    program = parse_layers("(Fill #000000 (- (Circle 19 20 20) (Rect 20 20 24 24)))", "mm")
    treediff.save(program, tmp_path / "part.svg")
    (tmp_path / "a.scad").write_text('linear_extrude(1) import("part.svg");')
    command = ["openscad", "--export-format", "binstl", "-o", "a.stl", "a.scad"]
    subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)
    volume = np.linalg.det(read_stl_triangles((tmp_path / "a.stl").read_bytes())).sum() / 6
    assert volume == pytest.approx(compute_area(program.scene), rel=0.007)

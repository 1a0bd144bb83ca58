"""SVG files: the subject's page, with the program's text in `desc` so that it can be loaded."""

from xml.etree.ElementTree import Element

from treediff.export.subjects import Subject, create_page_scene, get_final_program, get_framing
from treediff.export.svg_document import create_svg, serialize_svg


def encode_svg(subject: Subject, size: int | None = None) -> str:
    program, scene = get_final_program(subject), create_page_scene(subject)
    if scene.unit == "px" and (framing := get_framing(subject)):
        size = size or max(framing.width, framing.height)
    root = create_svg(scene, size)
    root.insert(0, description := Element("desc"))
    description.text = f"{program.dsl}: {program}"
    return serialize_svg(root)

"""One self-contained HTML page: the steps to a program, and its tree with every subtree drawn."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from treediff.export import panels
from treediff.export.listing import TextNode, format_indented, list_text_nodes
from treediff.export.png import encode_image
from treediff.export.subjects import ResultLike, Subject, get_final_program, has_canvas, is_result
from treediff.export.svg_document import format_svg
from treediff.export.trace_frames import create_answer_frame, list_trace_frames
from treediff.geometry import Fill, Path, Polygon, Scene, Shape, iter_node_paths, iter_nodes
from treediff.languages.design.expressions import to_expression
from treediff.languages.design.printer import format_number
from treediff.program import Program

MAX_TREE_NODES = 256
_THUMBNAIL_SIZE = 128  # px


class TreeNode(NamedTuple):
    """Nodes come in prefix order, so that the template needs no recursion."""

    label: str
    image_url: str
    has_children: bool
    closed_count: int  # of the ancestors whose last descendant it is


def format_trace_page(subject: Subject) -> str:
    program, result = get_final_program(subject), subject if is_result(subject) else None
    subtrees = (
        _iter_syntax_subtrees(program) if has_canvas(program) else _iter_shapes(program.scene)
    )
    visible_subtrees = list(islice(subtrees, MAX_TREE_NODES))
    return (
        _create_environment()
        .get_template("trace.html")
        .render(
            result=result,
            summary=result.summary() if result else {},
            answer=create_answer_frame(result) if result else None,
            frames=list_trace_frames(subject) if result or isinstance(subject, list) else [],
            program=program,
            is_search=has_canvas(program),
            text=format_indented(program),
            tree_nodes=_list_tree_nodes(visible_subtrees),
            is_tree_truncated=next(subtrees, None) is not None,
        )
    )


def format_card(result: ResultLike) -> str:
    """A fragment for a notebook. Its styles are inline, so they affect nothing else there."""
    template = _create_environment().get_template("card.html")
    return template.render(result=result, frame=create_answer_frame(result))


class _Subtree(NamedTuple):
    depth: int
    label: str
    scene: Scene  # what it draws, where it draws it


def _iter_syntax_subtrees(program: Program) -> Iterator[_Subtree]:
    scene = program.scene
    pending: list[tuple[TextNode, int]] = [(list_text_nodes(str(program))[0], 0)]
    while pending:
        node, depth = pending.pop()
        pending += [(child, depth + 1) for child in reversed(node.children)]
        tags, layers = range(node.index, node.index + node.text.count("(")), []
        for layer in scene.layers:
            shapes = (shape for shape in iter_nodes(layer.shape) if shape.tag in tags)
            layers += [Fill(layer.paint, shape) for shape in islice(shapes, 1)]
        yield _Subtree(depth, " ".join(node.words), replace(scene, layers=tuple(layers)))


def _iter_shapes(scene: Scene) -> Iterator[_Subtree]:
    page = panels.Window.from_scene(scene).crop_scene(scene)
    yield _Subtree(0, "Design", page)
    for path, shape in iter_node_paths(scene):
        layer = Fill(scene.layers[path[0]].paint, shape)
        yield _Subtree(len(path), _format_label(shape), replace(page, layers=(layer,)))


def _format_label(shape: Shape) -> str:
    head, *items = to_expression(shape)
    values = [] if isinstance(shape, Path | Polygon) else items[:6]
    words = [
        v if isinstance(v, str) else format_number(v) for v in values if not isinstance(v, list)
    ]
    return " ".join([head, *words])


def _list_tree_nodes(subtrees: list[_Subtree]) -> list[TreeNode]:
    next_depths = [*(subtree.depth for subtree in subtrees[1:]), 0]
    return [
        TreeNode(
            label,
            _create_data_url("image/svg+xml", format_svg(scene, _THUMBNAIL_SIZE).encode()),
            next_depth > depth,
            max(0, depth - next_depth),
        )
        for (depth, label, scene), next_depth in zip(subtrees, next_depths, strict=True)
    ]


def _create_data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _create_png_url(image: Image.Image) -> str:
    return _create_data_url("image/png", encode_image(image))


@cache
def _create_environment() -> Environment:
    loader = PackageLoader("treediff.export")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["png_url"] = _create_png_url
    environment.globals["colors"] = panels
    return environment

"""Reading the icons of an Iconify package from npm."""

import json
import tarfile
from pathlib import Path

_DEFAULT_SIDE = 16


def list_icons(archive: Path) -> dict[str, str]:
    """Map "prefix:name" to an SVG document, in which the icon is centered on a square."""
    with tarfile.open(archive) as files:
        icon_set = json.load(files.extractfile("package/icons.json"))
    documents = {}
    for name, icon in icon_set["icons"].items():
        width, height = (
            icon.get(key, icon_set.get(key, _DEFAULT_SIDE)) for key in ("width", "height")
        )
        side = max(width, height)
        view_box = f"{(width - side) / 2} {(height - side) / 2} {side} {side}"
        documents[f"{icon_set['prefix']}:{name}"] = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view_box}">{icon["body"]}</svg>'
        )
    return documents

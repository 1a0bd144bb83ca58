"""Lists the pictures in a directory, for self-training and for evaluation."""

from pathlib import Path

from PIL import Image

from treediff.errors import UsageError


def list_pictures(directory: Path) -> list[Path]:
    if not directory.is_dir():
        raise UsageError(f"there is no directory {directory}")
    extensions = {*Image.registered_extensions(), ".heic", ".heif"}
    paths = sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in extensions)
    if not paths:
        raise UsageError(f"there are no pictures in {directory}")
    return paths

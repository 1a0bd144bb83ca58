"""Optional dependencies, and the message that says how to install them."""

from importlib.util import find_spec

from treediff.errors import TreediffError

_MODULES_BY_EXTRA = {
    "train": ("torch", "timm", "filelock", "lz4", "matplotlib"),
    "language": ("torch", "transformers", "onnx"),
    "heic": ("pillow_heif",),
    "wandb": ("wandb",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES_BY_EXTRA[extra])


def require_extra(extra: str, purpose: str) -> None:
    """Raise unless `extra` is installed. `purpose` is the subject of the message: "training"."""
    if not has_extra(extra):
        raise TreediffError(
            f"{purpose} needs the {extra} extra: run pip install '.[{extra}]' in the treediff clone"
        )

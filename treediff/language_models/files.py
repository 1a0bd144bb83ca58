"""Finding a pretrained model's files, and the cache of what is derived from them."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from treediff.errors import TreediffError

_REQUIRED_FILES = "config.json", "tokenizer.json", "*.safetensors"
_FILE_PATTERNS = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]


class ModelError(TreediffError):
    """A pretrained model that cannot be downloaded, loaded or reached."""


def summarize_error(error: BaseException) -> str:
    """The first line of the message of `error`."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def report_load_errors(model: str) -> Iterator[None]:
    """Raise ModelError for any error, as those for damaged files have no common base class."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"cannot load model {model!r}: {summarize_error(error)}") from error


def compute_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def get_model_cache_directory(model: str) -> Path:
    """The cache for a hub name, or for the current content of a directory."""
    directory = Path(model)
    files = sorted(directory.resolve().iterdir()) if directory.is_dir() else []
    stamps = [(str(file), file.stat().st_mtime_ns) for file in files if file.is_file()]
    root = Path(os.environ.get("TREEDIFF_MODEL_CACHE") or user_cache_path("treediff") / "models")
    return root / f"{directory.name[:64]}-{compute_digest(stamps or model)}"


def _find_missing_file(directory: Path) -> str | None:
    return next((name for name in _REQUIRED_FILES if not any(directory.glob(name))), None)


def _download_snapshot(name: str) -> Path:
    """The network is used only if the model is not in the hub's cache."""
    from huggingface_hub import snapshot_download

    download = partial(
        snapshot_download, name, allow_patterns=_FILE_PATTERNS, ignore_patterns="*/*"
    )
    with suppress(OSError):
        if not _find_missing_file(directory := Path(download(local_files_only=True))):
            return directory
    return Path(download())


def download_model(model: str) -> Path:
    """The directory of `model`: itself, or its download from Hugging Face. No pickle is fetched."""
    try:
        directory = Path(model) if Path(model).is_dir() else _download_snapshot(model)
    except Exception as error:  # the hub's errors have no common base class
        raise ModelError(f"cannot download model {model!r}: {summarize_error(error)}") from None
    if name := _find_missing_file(directory):
        raise ModelError(f"model {model!r} has no {name} file")
    return directory

"""Checkpoint files: float16 safetensors with one JSON metadata entry. Nothing is unpickled."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from treediff.atomic_write import write_atomic
from treediff.errors import CheckpointError, UsageError
from treediff.jit.types import Array
from treediff.languages.array_language import ArrayLanguage
from treediff.languages.registry import Dsl, load_array_language, load_named_language
from treediff.models.config import ModelConfig
from treediff.resources import CHECKPOINTS
from treediff.settings import build_record

FORMAT = 1
MODEL_FILE = "model.safetensors"  # the checkpoint in a run directory
_METADATA_KEY = "treediff"


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    language: str
    grammar: str  # the grammar's fingerprint
    config: ModelConfig
    weights: dict[str, Array]
    training: dict[str, Any]  # provenance; no code depends on it


def find_checkpoint(source: str | os.PathLike[str]) -> Path:
    """Resolve a file, a run directory, or else the name of a bundled model."""
    path = Path(source)
    candidates = path, path / MODEL_FILE, CHECKPOINTS / f"{str(source).lower()}.safetensors"
    return next(filter(os.path.isfile, candidates), path / MODEL_FILE if path.is_dir() else path)


def compute_digest(tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def encode_tensors(tensors: dict[str, Array], metadata: dict[str, Any]) -> bytes:
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    metadata = {**metadata, "format": FORMAT, "digest": compute_digest(contiguous)}
    return save(contiguous, {_METADATA_KEY: json.dumps(metadata, sort_keys=True)})


def read_tensors(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the tensors and metadata of a file, after verifying its digest if it has one."""
    if not path.is_file():
        raise CheckpointError("there is no such file")
    try:
        with safe_open(path, "np") as file:
            metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
            version = metadata["format"]
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError):
        raise CheckpointError("it is truncated, damaged or not a safetensors file") from None
    except (KeyError, TypeError, ValueError):
        raise CheckpointError("it is not a treediff checkpoint") from None
    if version != FORMAT:
        raise CheckpointError(
            f"it has format {version}, and this treediff reads format {FORMAT}: upgrade treediff"
        )
    if "digest" in metadata and metadata["digest"] != compute_digest(tensors):
        raise CheckpointError("it is damaged: its tensors do not match their checksum")
    return tensors, metadata


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    metadata = {**vars(checkpoint), "config": asdict(checkpoint.config)}
    weights = {name: value.astype(np.float16) for name, value in metadata.pop("weights").items()}
    write_atomic(path, encode_tensors(weights, metadata))


def _is_damaged(name: str, weight: Array) -> bool:
    """Released checkpoints have no digest, but no layer's matrix ever ends in a row of zeros."""
    is_zeroed = name.endswith(".weight") and weight.ndim > 1 and not weight[-1:].any()
    return is_zeroed or not np.isfinite(weight).all()


def _check_language(checkpoint: Checkpoint, language: ArrayLanguage) -> None:
    if checkpoint.grammar == language.grammar.fingerprint:
        return
    if checkpoint.language != language.name:
        raise CheckpointError(f"it is a model of {checkpoint.language}, not of {language.name}")
    raise CheckpointError(f"the grammar of {language.name} has changed since it was trained")


def load_checkpoint(
    source: str | os.PathLike[str], language: ArrayLanguage | None = None
) -> Checkpoint:
    """Load what `find_checkpoint` resolves, and check it against `language` if one is given."""
    path = find_checkpoint(source)
    try:
        tensors, metadata = read_tensors(path)
        try:
            checkpoint = Checkpoint(
                language=metadata["language"],
                grammar=metadata["grammar"],
                config=build_record(ModelConfig, metadata["config"]),
                weights={name: tensor.astype(np.float32) for name, tensor in tensors.items()},
                training=metadata["training"],
            )
        except (KeyError, UsageError) as error:
            raise CheckpointError(f"its metadata is damaged ({error})") from None
        for name, weight in checkpoint.weights.items():
            if _is_damaged(name, weight):
                raise CheckpointError(f"its weights are damaged: {name} is zeroed or not finite")
        if language is not None:
            _check_language(checkpoint, language)
    except CheckpointError as error:
        raise CheckpointError(f"cannot use checkpoint {path}: {error}") from None
    return checkpoint


def load_checkpoint_language(source: str | os.PathLike[str], dsl: Dsl = "auto") -> ArrayLanguage:
    """Return `dsl`, or if that is "auto" the language that the checkpoint names.

    A checkpoint may be untrusted, so the name that it stores is never run as a module path.
    """
    if dsl != "auto":
        return load_array_language(dsl)
    name = str(load_checkpoint(source).language)
    try:
        return load_array_language(load_named_language(name))
    except UsageError:
        raise UsageError(
            f"{source} is a model of the language {name}, which is not installed: "
            f"add --dsl with the path of {name}.py"
        ) from None

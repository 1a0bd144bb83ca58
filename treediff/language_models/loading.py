"""Loading a language model by name, directory or URL."""

import json
import logging
from functools import lru_cache
from typing import TYPE_CHECKING

from treediff.extras import require_extra
from treediff.language_models.endpoint import Endpoint
from treediff.language_models.files import (
    download_model,
    get_model_cache_directory,
    report_load_errors,
)

if TYPE_CHECKING:
    from treediff.language_models.local_model import LocalModel

DEFAULT_LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_logger = logging.getLogger(__name__)


@lru_cache(maxsize=1)
def load_language_model(model: str) -> "LocalModel | Endpoint":
    """`model` is a Hugging Face name, a directory or an OpenAI-compatible URL."""
    if model.startswith(("http://", "https://")):
        return Endpoint(model)
    require_extra("language", "a local language model")
    with report_load_errors(model):
        return _load_local_model(model)


def _load_local_model(model: str) -> "LocalModel":
    from treediff.language_models import onnx_model

    directory = onnx_model.get_graph_directory(get_model_cache_directory(model))
    if not directory.exists():
        from filelock import FileLock

        source = download_model(model)
        config = json.loads((source / "config.json").read_text())
        if not onnx_model.is_convertible(config):
            from treediff.language_models.transformers_model import TransformersModel

            return TransformersModel(source)
        _logger.warning("converting %s to 8 bits in %s (first use only)", model, directory)
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.parent / "conversion.lock"):
            if not directory.exists():
                onnx_model.create_graph_directory(source, config, directory)
    return onnx_model.OnnxModel(directory)

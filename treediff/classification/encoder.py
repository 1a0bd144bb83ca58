"""A frozen image-text model, such as SigLIP or CLIP."""

import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from treediff.extras import require_extra
from treediff.language_models.files import download_model, report_load_errors

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
Embeddings = NDArray[np.float32]
_BATCH_SIZE = 8


def normalize(vectors: Embeddings) -> Embeddings:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class ImageFeatures(NamedTuple):
    """Both are float32[count, features]."""

    embeddings: Embeddings  # of unit length, comparable with those of texts
    patches: Embeddings  # the mean patch at the middle layer, which keeps more of the shape

    @classmethod
    def concatenate(cls, batches: Iterable["ImageFeatures"]) -> "ImageFeatures":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))


class Encoder:
    def __init__(self, name: str) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        directory = download_model(name)
        options: dict[str, Any] = {"trust_remote_code": False}
        self.network: Any = transformers.AutoModel.from_pretrained(
            directory, use_safetensors=True, **options
        ).requires_grad_(False)
        self.processor: Any = transformers.AutoProcessor.from_pretrained(directory, **options)
        self.logit_scale = float(self.network.logit_scale.exp())
        self._embedding_by_text: dict[str, Embeddings] = {}

    def encode_texts(self, texts: Sequence[str]) -> Embeddings:
        """float32[texts, features], of unit length."""
        length = self.network.config.text_config.max_position_embeddings
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._embedding_by_text]
        for batch in itertools.batched(new_texts, _BATCH_SIZE):
            inputs = self.processor.tokenizer(
                list(batch),
                padding="max_length",
                max_length=length,
                truncation=True,
                return_tensors="pt",
            )
            embeddings = self.network.get_text_features(**inputs).pooler_output.numpy()
            self._embedding_by_text |= zip(batch, normalize(embeddings), strict=True)
        return np.array([self._embedding_by_text[text] for text in texts])

    def encode_images(self, images: Iterable[Image.Image]) -> ImageFeatures:
        batches = []
        for batch in itertools.batched(images, _BATCH_SIZE):
            inputs = self.processor.image_processor(list(batch), return_tensors="pt")
            output = self.network.get_image_features(**inputs, output_hidden_states=True)
            patches = output.hidden_states[len(output.hidden_states) // 2].numpy()
            patches = normalize(patches - patches.mean(axis=2, keepdims=True))
            batches.append(ImageFeatures(normalize(output.pooler_output.numpy()), patches.mean(1)))
        return ImageFeatures.concatenate(batches)


@lru_cache(maxsize=1)
def load_encoder(name: str = DEFAULT_ENCODER) -> Encoder:
    """`name` is a Hugging Face name or a directory."""
    require_extra("language", "classification")
    with report_load_errors(name):
        return Encoder(name)

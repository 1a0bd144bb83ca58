"""The text embeddings that stand for a class."""

from collections.abc import Sequence

import numpy as np

from treediff.classification.classes import add_article
from treediff.classification.encoder import Embeddings, Encoder, normalize

NAME_TEMPLATES = (
    "a drawing of {}.", "a doodle of {}.", "a sketch of {}.", "an icon of {}.",
    "a simple line drawing of {}.",
)  # fmt: skip
_SENTENCE_WEIGHT = 0.5  # beside the name; sentences alone classify drawings worse than names do


def embed_name(encoder: Encoder, name: str) -> Embeddings:
    """float32[features]: the mean over NAME_TEMPLATES."""
    prompts = [template.format(add_article(name)) for template in NAME_TEMPLATES]
    return encoder.encode_texts(prompts).mean(axis=0)


def embed_sentences(encoder: Encoder, name: str, sentences: Sequence[str]) -> Embeddings:
    """float32[sentences, features]: the name followed by each sentence, as in the paper."""
    subject = NAME_TEMPLATES[0].format(add_article(name))
    return encoder.encode_texts([f"{subject} {sentence}" for sentence in sentences or [""]])


def embed_class(encoder: Encoder, name: str, sentences: Sequence[str]) -> Embeddings:
    """float32[sentences, features]: `embed_sentences`, drawn towards `embed_name`."""
    embeddings = embed_sentences(encoder, name, sentences)
    return normalize(embed_name(encoder, name) + _SENTENCE_WEIGHT * embeddings)


def average_classes(classes: Sequence[Embeddings]) -> Embeddings:
    """float32[classes, features]: the unit mean of each class's embeddings."""
    return normalize(np.array([embeddings.mean(axis=0) for embeddings in classes]))

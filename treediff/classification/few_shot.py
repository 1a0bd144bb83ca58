"""What is learned from example pictures: the adapter and the class means, and their file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from treediff.atomic_write import write_atomic
from treediff.classification.adapter import SelfAttentionAdapter, apply_adapter, train_adapter
from treediff.classification.classes import ClassesError
from treediff.classification.encoder import Embeddings, ImageFeatures
from treediff.language_models.files import summarize_error

FORMAT_VERSION = 1
# For each field of ImageFeatures: the shrinkage of the covariance, and the weight of the
# log-likelihood beside the cosine similarity to the text.
_SHRINKAGES = 10.0, 3.0
_WEIGHTS = 1.6e-4, 4e-4


class Discriminant(NamedTuple):
    """Linear discriminant analysis: the nearest class mean under a shared covariance."""

    means: Embeddings  # [classes, features]
    weights: Embeddings  # the means, multiplied by the inverse covariance

    @classmethod
    def fit(cls, features: Embeddings, labels: NDArray, shrinkage: float) -> "Discriminant":
        means = np.array([features[labels == label].mean(axis=0) for label in np.unique(labels)])
        residuals = (features - means[labels]).astype(float)
        # The total variance counts as one more example, for classes that have only one.
        variance = (
            np.square(residuals).mean(axis=1).sum() + features.var(axis=0).mean() + 1e-12
        ) / (len(features) - len(means) + 1)
        covariance = residuals.T @ residuals / (len(features) * shrinkage)
        covariance[np.diag_indices_from(covariance)] += variance
        return cls(means, np.linalg.solve(covariance, means.T).T.astype(np.float32))

    def score(self, features: Embeddings, indices: Sequence[int]) -> NDArray[np.float32]:
        """Log-likelihoods, float32[count, indices]. The index -1 is the mean of all classes."""
        means, weights = (np.vstack([rows, rows.mean(axis=0)])[list(indices)] for rows in self)
        return features @ weights.T - 0.5 * (weights * means).sum(axis=1)


@dataclass(frozen=True)
class FewShotModel:
    encoder_name: str
    names: list[str]  # of the classes that had examples
    adapter: SelfAttentionAdapter
    discriminants: list[Discriminant]  # one for each field of ImageFeatures

    @classmethod
    def train(
        cls,
        encoder_name: str,
        texts: Mapping[str, Embeddings],
        examples: Mapping[str, ImageFeatures],
        logit_scale: float,
    ) -> "FewShotModel":
        """`texts` holds the sentence embeddings of every class in `examples`."""
        images, labels = stack_examples(examples)
        adapter = SelfAttentionAdapter(images.embeddings.shape[1])
        classes = [texts[name] for name in examples]
        train_adapter(adapter, classes, images.embeddings, labels, logit_scale)
        pairs = zip(images, _SHRINKAGES, strict=True)
        discriminants = [Discriminant.fit(features, labels, s) for features, s in pairs]
        return cls(encoder_name, list(examples), adapter, discriminants)

    def score(self, images: ImageFeatures, texts: Mapping[str, Embeddings]) -> NDArray[np.float32]:
        """float32[images, classes]. `texts` may have classes that had no examples."""
        indices = [self.names.index(name) if name in self.names else -1 for name in texts]
        scores = images.embeddings @ apply_adapter(self.adapter, list(texts.values())).T
        for discriminant, features, weight in zip(
            self.discriminants, images, _WEIGHTS, strict=True
        ):
            scores += weight * discriminant.score(features, indices)
        return scores

    def save(self, path: str | os.PathLike[str]) -> None:
        metadata = {
            "format": str(FORMAT_VERSION),
            "encoder": self.encoder_name,
            "classes": json.dumps(self.names),
        }
        tensors = dict(self.adapter.state_dict())
        for name, discriminant in zip(ImageFeatures._fields, self.discriminants, strict=True):
            tensors[name] = torch.tensor(np.array(discriminant))
        write_atomic(path, safetensors.torch.save(tensors, metadata))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "FewShotModel":
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            if (version := metadata["format"]) != str(FORMAT_VERSION):
                raise ValueError(f"it has format {version!r}, and {FORMAT_VERSION} is supported")
            tensors, names = safetensors.torch.load_file(path), json.loads(metadata["classes"])
            discriminants = [Discriminant(*tensors.pop(f).numpy()) for f in ImageFeatures._fields]
            if any(len(discriminant.means) != len(names) for discriminant in discriminants):
                raise ValueError("its class names and class means differ in number")
            adapter = SelfAttentionAdapter(discriminants[0].means.shape[1])
            adapter.load_state_dict(tensors)
            return cls(metadata["encoder"], names, adapter, discriminants)
        except KeyError as error:
            raise ClassesError(f"{path} is not an adapter: it has no {error}") from None
        except (OSError, ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
            raise ClassesError(f"cannot load adapter {path}: {summarize_error(error)}") from None


def stack_examples(examples: Mapping[str, ImageFeatures]) -> tuple[ImageFeatures, NDArray]:
    """All examples, and the index of each one's class."""
    counts = [len(features.embeddings) for features in examples.values()]
    return ImageFeatures.concatenate(examples.values()), np.repeat(np.arange(len(counts)), counts)

"""The library calls: `Classifier`, and `classify` for one use of it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from treediff.classification.calibration import calibrate_scores
from treediff.classification.classes import (
    ClassesError,
    ClassesSource,
    list_examples,
    load_classes,
    write_sentences,
)
from treediff.classification.encoder import DEFAULT_ENCODER, ImageFeatures, load_encoder
from treediff.classification.ensembles import average_classes, embed_class
from treediff.errors import PictureError, UsageError
from treediff.extras import require_extra
from treediff.language_models.loading import DEFAULT_LANGUAGE_MODEL
from treediff.pictures.decoding import Source, read

ExamplesSource = str | os.PathLike[str] | Mapping[str, Iterable[Source]]


@dataclass(frozen=True)
class Prediction:
    label: str
    probability: float
    probabilities: dict[str, float]  # of every class; they sum to 1


def read_image(source: Source) -> Image.Image:
    """The picture as a square RGB image. Transparency becomes white, or black behind white ink."""
    try:
        rgba = read(source).rgba
    except PictureError as error:
        name = source if isinstance(source, str | os.PathLike) else "picture"
        raise PictureError(f"{name}: {error}") from None
    opaque = rgba[rgba[..., 3] > 127]
    is_white_ink = len(opaque) > 0 and opaque[:, :3].min() > 200
    image = Image.fromarray(rgba)
    backdrop = Image.new("RGBA", image.size, "black" if is_white_ink else "white")
    image = Image.alpha_composite(backdrop, image).convert("RGB")
    return ImageOps.pad(
        image, (max(image.size),) * 2, color=tuple(np.asarray(image)[0, 0].tolist())
    )


class Classifier:
    """Tells `classes` apart: a TOML file or a mapping from each name to a list of sentences.

    `examples` is a directory with a subdirectory of pictures for each class, or such a mapping.
    `adapter` is a file from `save_adapter`, in place of examples. `model` writes sentences for a
    class that has none, and `encoder` is the image-text model.
    """

    def __init__(
        self,
        classes: ClassesSource,
        examples: ExamplesSource | None = None,
        *,
        adapter: str | os.PathLike[str] | None = None,
        model: str | None = None,
        encoder: str | None = None,
    ) -> None:
        if examples is not None and adapter is not None:
            raise UsageError("give examples or a saved adapter, not both")
        self.classes, encoder = load_classes(classes), encoder or DEFAULT_ENCODER
        sources = None if examples is None else self._check_examples(examples)
        require_extra("language", "classification")
        from treediff.classification.few_shot import FewShotModel

        self._few_shot = FewShotModel.load(adapter) if adapter else None
        if self._few_shot and self._few_shot.encoder_name != encoder:
            raise ClassesError(f"{adapter} needs the encoder {self._few_shot.encoder_name!r}")
        self.classes = write_sentences(self.classes, model or DEFAULT_LANGUAGE_MODEL)
        self._encoder = load_encoder(encoder)
        self._texts = {
            name: embed_class(self._encoder, name, s) for name, s in self.classes.items()
        }
        if sources:
            images = {
                k: self._encoder.encode_images(map(read_image, v)) for k, v in sources.items()
            }
            logit_scale = self._encoder.logit_scale
            self._few_shot = FewShotModel.train(encoder, self._texts, images, logit_scale)

    def _check_examples(self, examples: ExamplesSource) -> dict[str, list[Source]]:
        table = examples if isinstance(examples, Mapping) else list_examples(examples)
        sources = {name: list(pictures) for name, pictures in table.items()}
        if unknown_names := [name for name in sources if name not in self.classes]:
            raise ClassesError(f"the examples include {unknown_names[0]!r}, which is not a class")
        sources = {name: pictures for name, pictures in sources.items() if pictures}
        if len(sources) < 2:
            raise ClassesError(f"at least 2 classes must have examples, got {len(sources)}")
        return sources

    def save_adapter(self, path: str | os.PathLike[str]) -> None:
        """Save what was learned from the examples, as safetensors."""
        if self._few_shot is None:
            raise UsageError("an adapter can be saved only after training on examples")
        self._few_shot.save(path)

    def classify(self, picture: Source) -> Prediction:
        if isinstance(outcome := self.classify_many([picture])[0], PictureError):
            raise outcome
        return outcome

    def classify_many(self, pictures: Iterable[Source]) -> list[Prediction | PictureError]:
        """The prediction for each picture, or the reason that it cannot be read.

        Without examples, a large batch that spreads over the classes calibrates itself.
        """
        outcomes: list[ImageFeatures | PictureError] = []
        for picture in pictures:
            try:
                outcomes.append(self._encoder.encode_images([read_image(picture)]))
            except PictureError as error:
                outcomes.append(error)
        batches = [outcome for outcome in outcomes if isinstance(outcome, ImageFeatures)]
        predictions = iter(self._predict(ImageFeatures.concatenate(batches)) if batches else ())
        return [o if isinstance(o, PictureError) else next(predictions) for o in outcomes]

    def _predict(self, images: ImageFeatures) -> list[Prediction]:
        if self._few_shot is None:
            vectors = average_classes(list(self._texts.values()))
            scores = calibrate_scores(images.embeddings @ vectors.T)
        else:
            scores = self._few_shot.score(images, self._texts)
        logits = self._encoder.logit_scale * (scores - scores.max(axis=1, keepdims=True))
        predictions = []
        for weights in np.exp(logits, dtype=float):
            probabilities = dict(zip(self._texts, (weights / weights.sum()).tolist(), strict=True))
            label = max(probabilities, key=probabilities.__getitem__)
            predictions.append(Prediction(label, probabilities[label], probabilities))
        return predictions


def classify(
    picture: Source, classes: ClassesSource, examples: ExamplesSource | None = None, **options: Any
) -> Prediction:
    """The class of one picture. For several, create a `Classifier` with the same options."""
    return Classifier(classes, examples, **options).classify(picture)

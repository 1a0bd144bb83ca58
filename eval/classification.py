"""Compare classifiers on a directory with classes.toml, examples/CLASS/* and test/CLASS-N.*.

python eval/classification.py DIRECTORY
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from treediff.classification.adapter import SelfAttentionAdapter, apply_adapter, train_adapter
from treediff.classification.api import read_image
from treediff.classification.calibration import calibrate_scores
from treediff.classification.classes import Classes, list_examples, load_classes
from treediff.classification.encoder import Encoder, ImageFeatures, load_encoder, normalize
from treediff.classification.ensembles import (
    average_classes,
    embed_class,
    embed_name,
    embed_sentences,
)
from treediff.classification.few_shot import FewShotModel, stack_examples


class MlpAdapter(SelfAttentionAdapter):
    """The paper's baseline: a bottleneck on the mean sentence embedding, in place of attention."""

    def __init__(self, feature_count: int) -> None:
        nn.Module.__init__(self)
        torch.manual_seed(0)
        self.down = nn.Linear(feature_count, feature_count // 4, bias=False)
        self.up = nn.Linear(feature_count // 4, feature_count, bias=False)
        nn.init.zeros_(self.up.weight)

    def compute_residual(self, sentences: Tensor) -> Tensor:
        return self.up(self.down(sentences.mean(dim=0)).relu())


def score_methods(
    encoder: Encoder,
    classes: Classes,
    examples: dict[str, ImageFeatures],
    images: ImageFeatures,
) -> dict[str, np.ndarray]:
    """float32[images, classes] for each method. Only the classes in `examples` are trained on."""
    texts = {name: embed_class(encoder, name, sentences) for name, sentences in classes.items()}
    model = FewShotModel.train("", texts, examples, encoder.logit_scale)
    stacked, labels = stack_examples(examples)
    mlp, seen_texts = MlpAdapter(images.embeddings.shape[1]), [texts[name] for name in examples]
    train_adapter(mlp, seen_texts, stacked.embeddings, labels, encoder.logit_scale)
    vectors = {
        "Names alone": normalize(np.array([embed_name(encoder, name) for name in classes])),
        "Plain ensemble": average_classes([embed_sentences(encoder, *c) for c in classes.items()]),
        "Names and sentences": average_classes(list(texts.values())),
        "MLP adapter": apply_adapter(mlp, list(texts.values())),
        "Self-attention adapter": apply_adapter(model.adapter, list(texts.values())),
    }
    if len(examples) == len(classes):
        means = [examples[name].embeddings.mean(axis=0) for name in classes]
        vectors["Nearest class mean"] = normalize(np.array(means))
    scores = {method: images.embeddings @ weights.T for method, weights in vectors.items()}
    scores["Names and sentences, calibrated"] = calibrate_scores(scores["Names and sentences"])
    scores["Self-attention adapter and discriminants"] = model.score(images, texts)
    return scores


def compare_methods(directory: Path, encoder: Encoder) -> None:
    classes = load_classes(directory / "classes.toml")
    names, paths = list(classes), sorted((directory / "test").iterdir())
    labels = np.array([names.index(path.stem.rsplit("-", 1)[0]) for path in paths])
    images = encoder.encode_images(map(read_image, paths))
    examples = {
        name: encoder.encode_images(map(read_image, example_paths))
        for name, example_paths in list_examples(directory / "examples").items()
    }
    # Each half of the classes is unseen once, and is scored among itself, then among all classes.
    unseen: dict[str, np.ndarray] = {}
    is_first_half = np.arange(len(names)) < len(names) / 2
    for is_unseen in (is_first_half, ~is_first_half):
        seen = {name: e for name, e in examples.items() if not is_unseen[names.index(name)]}
        rows = is_unseen[labels]
        for method, scores in score_methods(encoder, classes, seen, images).items():
            predictions = np.where(is_unseen, scores, -np.inf).argmax(1), scores.argmax(1)
            correct = (np.array(predictions) == labels)[:, rows].sum(axis=1)
            unseen[method] = unseen.get(method, 0) + correct / len(labels)
    print("| Method | Even | Odd | All | Unseen | Unseen, among all |\n" + "|---" * 6 + "|")
    for method, scores in score_methods(encoder, classes, examples, images).items():
        correct = scores.argmax(1) == labels
        rates = [correct[::2].mean(), correct[1::2].mean(), correct.mean(), *unseen.get(method, ())]
        print(f"| {method} | {' | '.join(f'{rate:.1%}' for rate in rates)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    compare_methods(parser.parse_args().directory, load_encoder())

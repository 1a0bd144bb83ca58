import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from treediff.classification.calibration import calibrate_scores
from treediff.classification.classes import ClassesError, load_classes, write_sentences
from treediff.classification.encoder import ImageFeatures, normalize
from treediff.classification.few_shot import FewShotModel


def create_problem(example_count):
    """Three classes whose texts say nothing about their pictures."""
    rng = np.random.default_rng(0)
    centers = dict(zip("abc", rng.normal(size=(3, 16)), strict=True))

    def sample_features(center, count):
        vectors = normalize((center + 0.1 * rng.normal(size=(count, 16))).astype(np.float32))
        return ImageFeatures(vectors, vectors)

    texts = {name: sample_features(np.ones(16), 2).embeddings for name in "abcd"}
    examples = {name: sample_features(center, example_count) for name, center in centers.items()}
    images = ImageFeatures.concatenate(sample_features(center, 1) for center in centers.values())
    return texts, examples, images


def test_examples_teach_classes_and_the_adapter_is_reusable(tmp_path):
    texts, examples, images = create_problem(4)
    model = FewShotModel.train("encoder", texts, examples, 100)
    model.save(tmp_path / "a.safetensors")
    scores = FewShotModel.load(tmp_path / "a.safetensors").score(images, texts)
    assert scores.shape == (3, 4) and scores.argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_allclose(scores, model.score(images, texts), atol=1e-6)


def test_one_example_for_each_class_gives_finite_scores():
    texts, examples, images = create_problem(1)
    assert np.isfinite(FewShotModel.train("e", texts, examples, 100).score(images, texts)).all()


def test_damaged_adapter_is_reported(tmp_path):
    (tmp_path / "a.safetensors").write_bytes(b"not tensors")
    with pytest.raises(ClassesError, match="cannot load adapter"):
        FewShotModel.load(tmp_path / "a.safetensors")


def test_calibration_removes_a_shared_bias_from_a_spread_batch_only():
    labels = np.arange(60) % 3
    margins = np.linspace(0.5, 3, 60)[:, None]
    scores = np.eye(3)[labels] * margins + [1, 0, 0]
    assert (scores.argmax(axis=1) != labels).any()
    assert (calibrate_scores(scores).argmax(axis=1) == labels).all()
    for batch in (scores[labels == 1][5:], scores[:3]):
        np.testing.assert_array_equal(calibrate_scores(batch), batch)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = [", "not valid TOML"),
        ("a = []", "2 to 1000 classes"),
        ('a = "round"\nb = []', "'a' must be a list of sentences"),
        ("a = [1]\nb = []", "'a' must be a list of sentences"),
    ],
)
def test_malformed_classes_are_reported(tmp_path, text, message):
    (tmp_path / "classes.toml").write_text(text)
    with pytest.raises(ClassesError, match=message):
        load_classes(tmp_path / "classes.toml")


def test_language_model_writes_sentences_for_empty_classes_only():
    classes = {"ladder": (), "wheel": ("It is round.",)}
    written = write_sentences(classes, "HuggingFaceTB/SmolLM2-135M-Instruct")
    assert written["wheel"] == classes["wheel"]
    assert written["ladder"] and all(len(s.split()) > 1 for s in written["ladder"])


def test_classify_prints_a_record_for_each_input(cli, tmp_path):
    (tmp_path / "classes.toml").write_text('circle = ["It is round."]\ncross = ["It is an X."]')
    image = Image.new("RGBA", (200, 140))
    ImageDraw.Draw(image).ellipse((50, 20, 150, 120), outline="black", width=4)
    image.save(tmp_path / "a.png")
    status, output, _ = cli("classify", "a.png", "none.png", "--classes", "classes.toml", "--json")
    first, second = map(json.loads, output.splitlines())
    assert (first["input"], first["label"]) == ("a.png", "circle") and first["probability"] > 0.5
    assert status == 1 and "no such file" in second["error"]

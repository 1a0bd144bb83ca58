import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from treediff import extras
from treediff.errors import TreediffError
from treediff.language_models.files import ModelError
from treediff.language_models.loading import load_language_model
from treediff.language_models.local_model import ROOT
from treediff.language_models.onnx_model import OnnxModel
from treediff.language_models.transformers_model import TransformersModel

PREFIX, PROMPT = "1 2 3 4 5 " * 60, "6 7 8"  # the prefix spans two chunks


def save_model(directory, model_type):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=20, hidden_size=64, intermediate_size=128, num_hidden_layers=2,
        num_attention_heads=4, num_key_value_heads=2, initializer_range=0.1,
    )  # fmt: skip
    network = transformers.AutoModelForCausalLM.from_config(config)
    network.save_pretrained(directory)
    tokenizer = Tokenizer(models.WordLevel({str(index): index for index in range(20)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(directory / "tokenizer.json"))
    return network


def decode_tree(model):
    tree, last_token = model.start_tree(PREFIX, PROMPT)
    ((node, _),) = tree.extend([(ROOT, [last_token])])
    return np.array([logits for _, logits in tree.extend([(node, [9, 10]), (node, [11])])])


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEDIFF_MODEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("model_type", "model_class", "tolerance"),
    [("llama", OnnxModel, 0.12), ("qwen2", TransformersModel, 1e-4)],
)
def test_tree_matches_separate_sequences(tmp_path, model_type, model_class, tolerance):
    network = save_model(tmp_path / "model", model_type)
    model = load_language_model(str(tmp_path / "model"))
    start = model.encode(PREFIX + PROMPT)
    with torch.no_grad():
        expected = [network(torch.tensor([start + end])).logits[0, -1] for end in ([9, 10], [11])]
    assert isinstance(model, model_class)
    np.testing.assert_allclose(decode_tree(model), np.array(expected), atol=tolerance)


def test_prefix_is_cached_and_a_truncated_cache_is_rebuilt(tmp_path, cache_directory):
    save_model(tmp_path / "model", "llama")
    model = load_language_model(str(tmp_path / "model"))
    expected = decode_tree(model)
    (path,) = cache_directory.rglob("prefix-*.npy")
    identity = path.stat().st_ino
    np.testing.assert_array_equal(decode_tree(model), expected)
    assert path.stat().st_ino == identity
    path.write_bytes(path.read_bytes()[:999])
    np.testing.assert_array_equal(decode_tree(model), expected)


def test_incomplete_directory_is_reported(tmp_path):
    with pytest.raises(ModelError, match=r"has no config\.json"):
        load_language_model(str(tmp_path))


def test_failed_download_has_a_one_line_cause(monkeypatch):
    def fail(*arguments, **options):
        raise OSError("no route to host\ndetails")

    monkeypatch.setattr("huggingface_hub.snapshot_download", fail)
    with pytest.raises(ModelError, match=r"^cannot download model 'a/b': no route to host$"):
        load_language_model("a/b")


def test_missing_extra_is_reported(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(TreediffError, match="needs the language extra"):
        load_language_model("a/b")

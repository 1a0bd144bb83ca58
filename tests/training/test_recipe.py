import pytest

from treediff.errors import UsageError
from treediff.resources import RECIPES
from treediff.training.recipe import load_recipe


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.widht=64", "did you mean model.width"),
        ("batch=4", "did you mean optimiser.batch"),
        ("data.fresh=2", "data.fresh must be from 0 to 1, got 2"),
        ("model.layers=two", "must be an integer, got 'two'"),
        ("model.heads=5", "multiple of"),
        ("steps", "key=value"),
        ("model.writes=poems", "must be one of edits, programs, shapes"),
        ("model.writes=programs", "need model.pointing = false"),
        ("data.small_edits=true", "needs model.keep = false"),
    ],
)
def test_bad_setting_is_rejected(setting, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("csg2d", [setting])


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_recipe_saved_on_windows_loads_equal(path, tmp_path):
    text = "\ufeff" + path.read_text().replace(" = ", "\t=\t").replace("\n", "\r\n") + "\r\n\r\n"
    (tmp_path / "r.toml").write_bytes(text.replace("[data]", "[Data]").encode())
    assert load_recipe(str(tmp_path / "r.toml")) == load_recipe(path.stem)

import pytest

from divcap.errors import DivcapError
from divcap.registry import DECODERS, Registry

MY_DECODER = "@divcap.register_decoder('mine')\nclass Mine: ..."


class Part:
    def __init__(self, size, *, colour="red"):
        self.size, self.colour = size, colour


@pytest.fixture
def parts():
    parts = Registry("part", ())
    parts.register("plain")(Part)
    return parts


def test_a_part_is_built_with_its_options(parts):
    assert vars(parts.build({"name": "plain", "colour": "blue"}, 3)) == {"size": 3, "colour": "blue"}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "fancy"}, r"no part is named 'fancy' \(known: plain\)"),
        ({"name": ["plain"]}, "no part is named"),
        ({}, "no part is named None"),
        ({"name": "plain", "color": "blue"}, "the part 'plain'.*color"),
    ],
)
def test_a_mistake_is_explained(parts, spec, message):
    with pytest.raises(DivcapError, match=message):
        parts.build(spec, 3)


def test_a_name_belongs_to_one_class(parts):
    parts.register("plain")(Part)
    with pytest.raises(DivcapError, match="taken by Part"):
        parts.register("plain")(dict)
    assert parts.find("plain") is Part


def test_a_plugin_named_in_the_environment_is_found(plugin, monkeypatch):
    plugin(MY_DECODER)
    monkeypatch.setenv("DIVCAP_PLUGINS", "json, my_plugin")
    assert DECODERS.find("mine").__name__ == "Mine"


def test_an_installed_plugin_is_found(plugin, monkeypatch, tmp_path):
    plugin(MY_DECODER)
    monkeypatch.delenv("DIVCAP_PLUGINS")
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text("[divcap.plugins]\nmine = my_plugin\n")
    assert DECODERS.find("mine").__name__ == "Mine"


def test_an_absent_plugin_is_named(plugin, monkeypatch):
    monkeypatch.setenv("DIVCAP_PLUGINS", "my_plugn")
    with pytest.raises(DivcapError, match="'my_plugn' cannot be imported"):
        DECODERS.find("mine")

from pathlib import Path

import pytest

from napari_infoflow import InputError
from napari_infoflow.analyses import Settings

FULL = Settings(
    stack={"channel": 1, "frames": (2, 30), "crop": (1, 2, 100, 90), "pixel_size": 0.1 + 0.2},
    tracks={"columns": {"x": 'µ "x"\\'}, "unit": "µm"},
    flow={"window": 24, "equalise": True},
    influence={"signal": "speed", "box": (10, 20), "remove_drift": False, "seed": 7},
    extras={"agent_radii": {}, "strongest_links": {"count": 5}},
)


@pytest.mark.parametrize("settings", [Settings(), FULL])
def test_a_file_gives_the_same_settings(settings, tmp_path):
    settings.to_toml(tmp_path / "s.toml")
    assert Settings.from_toml(tmp_path / "s.toml") == settings


def test_images_move_with_their_settings_file(tmp_path):
    (tmp_path / "a").mkdir()
    Settings(images={"mask": str(tmp_path / "a/mask.tif")}).to_toml(tmp_path / "a/s.toml")
    (tmp_path / "a").rename(tmp_path / "b")
    assert Settings.from_toml(tmp_path / "b/s.toml").images.mask == str(tmp_path / "b/mask.tif")


def test_a_short_file_from_notepad_is_enough(tmp_path):
    (tmp_path / "s.toml").write_bytes("[flow]\r\nwindow = 32 # px\r\n".encode("utf-8-sig"))
    assert Settings.from_toml(tmp_path / "s.toml") == Settings(flow={"window": 32})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("window = 32", r"Did you mean window under \[flow\]"),
        ("[flow]\nwindwo = 32", r"windwo is not a setting under \[flow\]. Did you mean window"),
        ("[Flow]\nwindow = 32", r"Did you mean \[flow\]"),
        ("[flow]\nwindow = 2", "window.*greater than or equal to 8"),
        ("[flow]\noverlap = 0,5", "line 2.*point in decimals"),
        ("[influence]\nsignal = speed", "text in quotes"),
        ("", "no settings"),
        ("flow = 3", "flow"),
        ("[extras.magic]", "agent_radii"),
        ("[extras.strongest_links]\ncuont = 5", "cuont is not an option.*Did you mean count"),
        ("[extras.strongest_links]\ncount = 0", "strongest_links: count.*greater than"),
        ("format = 99\n[future]", "newer version"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=rf"In s\.toml, .*{message}"):
        Settings.from_toml(tmp_path / "s.toml")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.toml cannot be read"):
        Settings.from_toml(tmp_path / "nowhere.toml")


@pytest.mark.parametrize(("version", "lag", "stride"), [(1, 5, 1), (2, 5, None)])
def test_saved_settings_keep_their_meaning(version, lag, stride):
    settings = Settings.from_toml(Path(__file__).parents[1] / f"fixtures/format_{version}.toml")
    assert (settings.influence.lag, settings.influence.stride) == (lag, stride)
    assert settings.flow.window == 32 and settings.extras == {"strongest_links": {"count": 5}}
    assert Settings.parse(settings.to_toml()) == settings


def test_a_lag_that_is_left_out_was_1_and_is_now_chosen():
    assert Settings.parse("format = 1").influence.lag == 1
    assert Settings.parse("format = 2").influence.lag is None

import numpy as np
import pytest
from PIL import Image, ImageSequence

from panda_env.render.video import write_video


@pytest.mark.parametrize("fps", [1, 7, 12, 30, 40, 50])
def test_a_gif_keeps_to_its_frame_rate_and_holds_its_last_frame(fps, tmp_path):
    frames = (np.full((4, 4, 3), 255 * (index % 2), np.uint8) for index in range(61))
    with Image.open(write_video(frames, tmp_path / "video.gif", fps).path) as gif:
        *delays, hold = (frame.info["duration"] for frame in ImageSequence.Iterator(gif))
    assert np.cumsum(delays) == pytest.approx(1000 * np.arange(1, 61) / fps, abs=5)
    assert min(delays) >= 20  # browsers stretch a shorter one
    assert hold == 1500


def test_a_missing_ffmpeg_is_named_and_leaves_no_file(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(tmp_path / "ffmpeg"))
    status, _, error = cli("record", "oracle", "--size", 2, "--out", tmp_path / "a.mp4")
    assert (status, "needs ffmpeg" in error, list(tmp_path.iterdir())) == (2, True, [])

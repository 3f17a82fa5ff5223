"""Frames streamed to an MP4 or a GIF, or the last of them to a PNG."""

import base64
import errno
import itertools
import shutil
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import GifImagePlugin, Image

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import PathLike, atomic_path
from panda_env._util.jit import Array
from panda_env.errors import InputError
from panda_env.render import theme

FPS = 12
_MAX_FPS = 50  # browsers slow a GIF down when it asks for more
_HOLD_SECONDS = 1.5  # on the last frame
_UNCHANGED = 255  # a transparent colour, beyond those of the palette
_MEDIA_TYPES = {".mp4": "video/mp4", ".gif": "image/gif", ".png": "image/png"}


@dataclass(frozen=True)
class Video:
    """A written file. It serves as a path, and displays itself in a notebook."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def _repr_html_(self) -> str:
        media = _MEDIA_TYPES[self.path.suffix.lower()]
        source = f"data:{media};base64,{base64.b64encode(self.path.read_bytes()).decode()}"
        if media == "video/mp4":
            return f'<video src="{source}" style="max-width:100%" controls loop muted></video>'
        return f'<img src="{source}" style="max-width:100%" alt="A panda in a maze">'


def write_video(frames: Iterable[Array], out: PathLike, fps: int = FPS) -> Video:
    """Each frame is uint8 (height, width, 3). `out` is checked before the first is asked for."""
    suffix = one_of("video type", Path(out).suffix.lower(), _MEDIA_TYPES)
    fps = whole_number("fps", fps, 1, _MAX_FPS)
    with atomic_path(out) as scratch:
        if suffix == ".png":
            Image.fromarray(deque(frames, maxlen=1)[0]).save(scratch)
        else:
            (_write_mp4 if suffix == ".mp4" else _write_gif)(iter(frames), scratch, fps)
    return Video(Path(out))


def _write_mp4(frames: Iterator[Array], path: Path, fps: int) -> None:
    # imageio-ffmpeg's own writer does not report an encoder that failed.
    ffmpeg, frame = _ffmpeg(), next(frames)
    command = [
        *(ffmpeg, "-y", "-loglevel", "error"),
        *("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{frame.shape[1]}x{frame.shape[0]}"),
        *("-r", str(fps), "-i", "-", "-vcodec", "libx264", "-preset", "veryfast", "-crf", "18"),
        *("-pix_fmt", "yuv420p", "-movflags", "+faststart", f"file:{path.resolve()}"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        with suppress(BrokenPipeError):  # the encoder died, and says why below
            for frame in itertools.chain([frame], frames):  # noqa: B020
                encoder.stdin.write(frame.tobytes())
            encoder.stdin.write(frame.tobytes() * round(_HOLD_SECONDS * fps))
        _, stderr = encoder.communicate()
    if encoder.returncode or not path.stat().st_size:
        cause = stderr.decode(errors="replace").strip() or "it was stopped"
        raise OSError(errno.EIO, f"ffmpeg could not write the video: {cause}")


def _ffmpeg() -> str:
    with suppress(RuntimeError):  # imageio-ffmpeg has no program for this platform
        if found := shutil.which(imageio_ffmpeg.get_ffmpeg_exe()):
            return str(found)
    raise InputError(
        "an .mp4 needs ffmpeg, which was not found: install it, point IMAGEIO_FFMPEG_EXE at it, "
        "or write a .gif"
    )


def _write_gif(frames: Iterator[Array], path: Path, fps: int) -> None:
    """Each frame is written as the pixels that changed. Pillow's `save` would hold them all."""
    palette, before = _palette(), None
    # A delay is whole hundredths of a second. Rounding each frame's start keeps errors from adding.
    starts = itertools.pairwise(round(100 * index / fps) for index in itertools.count())
    with path.open("wb") as file:
        for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
            assert frame is not None
            picture = Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
            colours, box = np.asarray(picture), (0, 0, *picture.size)
            if before is None:
                file.writelines(GifImagePlugin.getheader(picture, info={"loop": 0})[0])
            else:
                box = Image.fromarray(colours != before).getbbox() or (0, 0, 1, 1)
                picture.paste(_UNCHANGED, mask=Image.fromarray(colours == before))
            start, end = next(starts)
            hundredths = round(100 * _HOLD_SECONDS) if following is None else end - start
            options = {"duration": 10 * hundredths, "disposal": 1, "transparency": _UNCHANGED}
            file.writelines(GifImagePlugin.getdata(picture.crop(box), box[:2], **options))
            before = colours
        file.write(b";")


def _palette() -> Image.Image:
    """The theme's colours and blends of each pair, which is all that anti-aliasing makes."""
    grounds = itertools.product(theme.SOLID, (theme.PAPER, theme.WALL))
    pairs = [*itertools.combinations(theme.ALL, 2), *grounds]
    blends = np.concatenate([np.linspace(one, other, 7)[1:-1] for one, other in pairs])
    picture = Image.new("P", (1, 1))
    picture.putpalette(
        np.concatenate([theme.ALL, theme.SOLID, blends]).round().astype(np.uint8).tobytes()
    )
    return picture

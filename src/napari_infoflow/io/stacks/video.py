"""Video files, decoded frame by frame."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...core.errors import InputError
from ..files import check_choice, damaged, reading
from .images import as_image, check_shape, from_planes, is_small, timed

VIDEO = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"}
# Named, so that a playlist under a video's name cannot make FFmpeg open other files.
CONTAINERS = "mov,avi,matroska"

_playing = threading.local()  # each thread's video, next frame and decoder


@dataclass(frozen=True)
class _Video:
    """`starts` has the frames that decoding can start at, with their time stamps."""

    path: Path
    pixels: str
    starts: tuple[tuple[int, int | None], ...]
    modified: int

    def read(self, index: int) -> np.ndarray:
        """Decode on from where this thread stopped, unless a key frame is nearer."""
        start, stamp = self.starts[bisect_right(self.starts, index, key=lambda key: key[0]) - 1]
        video, at, frames = vars(_playing).pop("state", (None, 0, None))
        if video != self or not start <= at <= index:
            at, frames = start, self._frames_from(stamp)
        with reading(self.path):
            for _ in range(index - at):
                next(frames)
            frame = next(frames).to_ndarray(format=self.pixels)
        _playing.state = self, index + 1, frames
        return frame

    def _frames_from(self, stamp: int | None) -> Iterator[Any]:
        with _opened(self.path) as file:
            stream = file.streams.video[0]
            if stamp is not None:
                file.seek(stamp, stream=stream)
            yield from dropwhile(lambda f: stamp is not None and f.pts < stamp, file.decode(stream))


def open_video(path: Path, scene: int = 0) -> xr.DataArray:
    """A video's frames, with the times at which they play."""
    check_choice("scene", scene, 1)
    with reading(path), _opened(path) as file:
        if not file.streams.video:
            raise InputError(f"{path.name} holds sound, but no pictures.")
        stream = file.streams.video[0]
        codec = stream.codec_context
        packets = [
            (packet.dts if packet.pts is None else packet.pts, packet.is_keyframe)
            for packet in file.demux(stream)
            if packet.size and not packet.is_discard
        ]
        # AVI has no stamps for frames that are stored out of order, so it is decoded from the top.
        reordered = file.format.name == "avi" and codec.has_b_frames
        packets.sort()
        times = np.array([stamp for stamp, _ in packets]) * float(stream.time_base)
        if len(packets) < stream.frames and _ends_early(stream, times):
            raise damaged(path, "its last frames are missing")
        grey = codec.format.name.startswith("gray")
        deep = codec.format.components[0].bits > 8
        pixels = ("gray16le" if deep else "gray") if grey else ("rgb48le" if deep else "rgb24")
        plane = (codec.height, codec.width) + (3,) * (not grey)
    keys = [(at, stamp) for at, (stamp, key) in enumerate(packets) if at and key and not reordered]
    video = _Video(path, pixels, ((0, None), *keys), path.stat().st_mtime_ns)
    axes, dtype = "tyxs"[: 1 + len(plane)], np.uint16 if deep else np.uint8
    check_shape((len(times), *plane), axes)
    data = from_planes(video.read, (len(times),), plane, dtype)
    if is_small(data.shape, dtype):
        vars(_playing).clear()  # closes the file
    note = "The frame interval is that of playback. If the video is sped up, set the true one."
    return timed(as_image(data, axes, notes=[note]), times)


def _opened(path: Path) -> Any:
    import av

    return av.open(str(path), container_options={"format_whitelist": CONTAINERS})


def _ends_early(stream: Any, times: np.ndarray) -> bool:
    """Dropped and trimmed frames count in the header too, but leave the duration as it is."""
    step = np.median(np.diff(times)) if len(times) > 1 else 0
    length = stream.frames if stream.container.format.name == "avi" else stream.duration or 0
    return bool(np.ptp(times) + 1.5 * step < length * stream.time_base)

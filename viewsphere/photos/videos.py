"""Videos, as files or as folders of frames."""

import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from viewsphere.photos.files import PICTURES, VIDEOS, find_files
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import cache_root, sha256, write_bytes
from viewsphere.support.progress import progress
from viewsphere.support.tables import fold

_LONGEST_SIDE = 1000


class Clip(NamedTuple):
    category: str
    frames: list[Path]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av

    try:
        # Given a file object, FFmpeg takes no part of the name for a protocol.
        with path.open("rb") as file, av.open(file, "r") as video:
            yield video
    except (av.FFmpegError, IndexError) as error:
        raise UserError(f"{path} cannot be read as a video ({error}).") from error


def frame_count(path: Path) -> int:
    with _opened(path) as video:
        return video.streams.video[0].frames or sum(packet.size > 0 for packet in video.demux(video=0))


def frames_of(path: Path, every: int = 1) -> Iterator[tuple[int, Image.Image]]:
    """Each frame's number and picture, turned upright."""
    with _opened(path) as video:
        for number, frame in itertools.islice(enumerate(video.decode(video=0)), 0, None, every):
            yield number, frame.to_image().rotate(frame.rotation, expand=True)


def video_classes(folder: Path) -> list[str]:
    return sorted({fold(name.split("/")[0]) for name in find_files(folder, PICTURES + VIDEOS)})


def find_clips(folder: Path, gap: int) -> list[Clip]:
    """From a folder for each class. Frames belong together if their folder and name differ only in the last number."""
    names = find_files(folder, PICTURES + VIDEOS)
    if not names or any("/" not in name for name in names):
        raise UserError(f"{folder} must hold a folder for each class, with video files or folders of frames in it.")
    clips: dict[str, Clip] = {}
    with progress(f"read {folder.name}", len(names)) as advance:
        for name in names:
            is_video = name.lower().endswith(VIDEOS)
            series = name if is_video else re.sub(r"\d+(?=\D*\.\w+$)", "", name)
            clip = clips.setdefault(series, Clip(fold(name.split("/")[0]), []))
            clip.frames.extend(_extracted(folder / name) if is_video else [folder / name])
            advance(1)
    if short := [series for series, clip in clips.items() if len(clip.frames) <= gap]:
        raise UserError(f"A video needs more frames than --video-gap, which is {gap}: {some(short)} in {folder}.")
    return list(clips.values())


def _extracted(video: Path) -> list[Path]:
    """Seeking in a video is slow, so its frames are kept in the cache."""
    folder = cache_root() / "frames" / sha256(video)[:32]
    if not (folder / "complete").exists():
        for number, frame in frames_of(video):
            frame.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            frame.save(data := io.BytesIO(), "jpeg", quality=92)
            write_bytes(folder / f"{number}.jpg", data.getvalue())
        write_bytes(folder / "complete", b"")
    return [folder / name for name in find_files(folder)]

"""A video file as a clip, through FFmpeg: shown as a player would show it, or refused."""

import hashlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from collect.errors import UserError, extra, require
from collect.video.clip import MAX_PIXELS, Clip, Picture, Shape

with extra("video"):
    import av
    from av.video.reformatter import Colorspace, VideoReformatter

UNTAGGED = 2  # FFmpeg's number for a colour space that the file does not name
# Players take untagged video of this width or height to be in BT.709, and smaller in BT.601.
HD_WIDTH, HD_HEIGHT = 1280, 720
# A download that stopped may leave a file of full length that ends in zeros.
TAIL_BYTES = 256
TRANSPORT_PACKETS = (188, 192, 204)  # the sizes that an MPEG transport stream is made of


class Video(Clip):
    """The first video stream of a file. Opening reads its packets, to see that none is missing."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, [path]
        digest, packets = hashlib.sha256(), 0
        with _logged_errors() as errors, self._open() as (container, stream):
            kind, indexed, declared = (
                container.format.name,
                len(stream.index_entries),
                stream.frames,
            )
            for packet in container.demux():
                self._require_whole(not packet.is_corrupt)
                if packet.stream is stream and (packet.size or packet.dts is not None):
                    digest.update(packet)
                    packets += 1
        # A header's count of frames is often wrong, so it is no proof of damage by itself.
        self._require_whole(packets >= indexed)
        self._require_whole(0 < declared <= packets or not _is_cut(path, kind))
        if kind != "avi" and "mov" not in kind:  # Those have an index, and log harmless flaws.
            self._require_whole(all(source != kind for _, source, _ in errors))
        self.expected_length, self._digest = max(packets, 1), digest.hexdigest()[:16]

    @property
    def digest(self) -> str:
        """Of the coded pictures alone, so it survives new metadata or a move from MP4 to MKV."""
        return self._digest

    def frame_name(self, number: int) -> str:
        return f"frame {number} of {self.path}"

    def pictures(self, wanted: Container[int] | None = None) -> Iterator[Picture]:
        with self._open() as (container, stream):
            stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
            stream.cctx.thread_type = "AUTO"
            converter, clock = VideoReformatter(), _Clock(container, stream)
            pixel_width = float(stream.sample_aspect_ratio or 1)
            number = -1
            for number, frame in enumerate(container.decode(stream)):
                self._require_whole(not frame.is_corrupt)
                if number == 0:
                    turn = _turn(frame)
                time = clock.time(frame)
                if wanted is None or number in wanted:
                    shape = Shape(frame.width, frame.height, pixel_width)
                    if turn[0, 1]:
                        shape = Shape(frame.height, frame.width, 1 / pixel_width)
                    pixels = partial(_upright, converter, frame, turn)
                    yield Picture(number, time, shape, _is_deep(frame), pixels)
        self._require_whole(number >= 0)

    def _require_whole(self, condition: bool) -> None:
        if not condition:
            raise UserError(f"{self.path} is cut short or damaged; copy or export it again.")

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            # An absolute path, so that a name with a colon is not taken for an address.
            with av.open(str(self.path.absolute())) as container:
                require(container.streams.video, f"{self.path} has no pictures; give a video.")
                stream = container.streams.video[0]
                require(
                    stream.cctx,
                    f"{self.path} is in a codec that FFmpeg cannot decode; export it as H.264.",
                )
                yield container, stream
        except av.FFmpegError as error:
            raise UserError(
                f"{self.path} cannot be read as a video ({error.strerror}); "
                "copy or export it again."
            ) from error


class _Clock:
    """Seconds since the first frame. One without a later stamp follows at the stream's rate."""

    def __init__(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        # AVI stamps frames in the order of decoding, which is not the order in which they show.
        self.stamp = "dts" if container.format.name == "avi" else "pts"
        self.tick, self.step = stream.time_base or 0, 1 / float(stream.guessed_rate or 25)
        self.first: int | None = None
        self.last = -self.step

    def time(self, frame: av.VideoFrame) -> float:
        stamp = getattr(frame, self.stamp)
        if self.last < 0:
            self.first = stamp
        time = -np.inf if None in (stamp, self.first) else float((stamp - self.first) * self.tick)
        self.last = time if time > self.last else self.last + self.step
        return self.last


@contextmanager
def _logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    """FFmpeg skips what it cannot parse, and says so only in its log."""
    level, skip = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skip)


def _is_cut(path: Path, kind: str) -> bool:
    """Whether an AVI file or a transport stream ends early. FFmpeg passes over that in silence."""
    size = path.stat().st_size
    with path.open("rb") as file:
        stated = int.from_bytes(file.read(8)[4:], "little", signed=True)  # -1 in a streamed AVI
        file.seek(max(0, size - TAIL_BYTES))
        zeros = not any(file.read())
    if kind == "mpegts":
        return zeros or all(size % packet for packet in TRANSPORT_PACKETS)
    return kind == "avi" and stated > 0 and (zeros or size < stated)


def _turn(frame: av.VideoFrame) -> np.ndarray:
    """Phones store the picture as the sensor lay, and a matrix that turns or mirrors it."""
    shown = frame.side_data.get("DISPLAYMATRIX")
    matrix = np.frombuffer(bytes(shown), np.int32).reshape(3, 3)[:2, :2] if shown else np.eye(2)
    sideways = abs(matrix[0, 1]) > abs(matrix[0, 0])
    return np.sign(matrix) * (1 - np.eye(2) if sideways else np.eye(2))


def _is_deep(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith(("gray16", "rgb48", "rgba64", "bgr48", "gbrp16"))


def _upright(converter: VideoReformatter, frame: av.VideoFrame, turn: np.ndarray) -> np.ndarray:
    is_hd = frame.width >= HD_WIDTH or frame.height >= HD_HEIGHT
    rgb = converter.reformat(
        frame,
        format="rgb48le" if _is_deep(frame) else "rgb24",
        src_colorspace=Colorspace.ITU709 if is_hd and frame.colorspace == UNTAGGED else None,
        threads=1,  # sharing a frame out costs more than it saves
    ).to_ndarray()
    rgb = rgb.swapaxes(0, 1) if turn[0, 1] else rgb
    across, down = turn.sum(axis=0)
    return rgb[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]

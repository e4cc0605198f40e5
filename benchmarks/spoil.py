"""Breakout as a poor camera would film it: `python benchmarks/spoil.py SHARDS --out FOLDER`."""

import io
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from tyro.conf import Positional

from collect import cli
from collect.shards import Episode, open_folder, write

CORNERS = [[0, 0], [160, 0], [160, 210], [0, 210]]
ASKEW = [[10, 3], [156, 10], [150, 206], [2, 197]]
BLUR, NOISE, QUALITY = 1.0, 6.0, 26  # pixels, grey levels, and H.264's constant rate factor


@dataclass
class Options:
    """Write the same games askew, blurred, noisy and compressed, with their factors."""

    shards: Positional[Path]
    out: Path


def spoil(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    warp = cv2.getPerspectiveTransform(np.float32(CORNERS), np.float32(ASKEW))
    noise = rng.normal(0, NOISE, (64, *frames.shape[1:])).astype(np.int16)
    with av.open(file := io.BytesIO(), "w", "mp4") as video:
        stream = video.add_stream("libx264", 15, {"crf": str(QUALITY), "preset": "veryfast"})
        stream.cctx.width, stream.cctx.height, stream.cctx.thread_count = 160, 210, 1
        for frame in frames:
            frame = cv2.GaussianBlur(cv2.warpPerspective(frame, warp, (160, 210)), (0, 0), BLUR)
            frame = frame + np.roll(noise[rng.integers(len(noise))], rng.integers(210), axis=0)
            picture = av.VideoFrame.from_ndarray(frame.clip(0, 255).astype(np.uint8), "rgb24")
            video.mux(stream.encode(picture))
        video.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def main(options: Options) -> None:
    cv2.setNumThreads(0)
    options.out.mkdir(exist_ok=True)
    for shard in open_folder(options.shards):
        (number,), rng = shard.episodes, np.random.default_rng(int(shard.digest[:8], 16))
        factors = {name: shard.array(f"factors/{name}") for name in shard.factor_names}
        episode = Episode(number, spoil(shard.rgb(np.arange(shard.length)), rng), factors=factors)
        write(options.out / shard.path.name, [episode], {"source": "video"})


if __name__ == "__main__":
    cli.run(Options, main)

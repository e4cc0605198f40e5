"""Reading a Minari data set through Minari, an episode at a time."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from collect.columns import Factors, columns, find_angles, with_angles
from collect.errors import UserError, extra, require
from collect.pictures import MIN_SIDE, as_bytes, shrunk, usual_levels
from collect.sequences import from_sequences, in_shards
from collect.shards import Episode
from collect.spaces import arrays, is_state, parts
from collect.video.clip import files_digest

with extra("minari"):
    from minari import MinariDataset
    from minari.storage import get_dataset_path


class Reader:
    """Makes the shards of one data set. It pickles, so that workers can."""

    def __init__(self, name: str, images: str | None, size: int | None) -> None:
        self.name, self.size, self.folder = name, size, get_dataset_path(name) / "data"
        require(
            self.folder.is_dir(),
            f"Minari has no data set {name} here; run `minari download {name}`, "
            "or see `minari list local`.",
        )
        self._last: tuple[int, np.ndarray, Factors] | None = None
        with self._reading():
            metadata = json.loads((self.folder / "metadata.json").read_bytes())
            require(  # Minari would find them by running whatever code the file names
                {"observation_space", "action_space"} <= metadata.keys(),
                f"{name} does not store its spaces; save it again with a recent Minari.",
            )
            self.dataset = dataset = MinariDataset(self.folder)
            require(len(dataset), f"{name} has no episodes; choose another data set.")
            facts = dataset.storage.get_episode_metadata(dataset.episode_indices)
            lengths = [int(episode["total_steps"]) + 1 for episode in facts]
        self.images, space = self._pictures(images)
        levels = usual_levels(space.dtype, float(space.low.min()), float(space.high.max()))
        if levels is None:
            raise UserError(
                f"the space of `{self.images}` has no usual range of pixels; "
                "save the frames with numpy, and give collect.arrays its --levels."
            )
        self.levels, self.starts = levels, np.cumsum([0, *lengths])
        frame_bytes = math.prod(space.shape)
        self.plan = in_shards(from_sequences(lengths, frame_bytes), frame_bytes)
        factors = self._episode(0)[1]
        self.names, self.angles, self._last = list(factors), find_angles(factors), None

    def digest(self) -> str:
        return files_digest(sorted(path for path in self.folder.rglob("*") if path.is_file()))

    def shard(self, number: int) -> list[Episode]:
        episodes = []
        for episode, (numbers, pairs) in self.plan[number].items():
            frames, factors = [], []
            sources = np.searchsorted(self.starts, numbers, "right") - 1
            for source in np.unique(sources).tolist():
                pixels, found = self._episode(source)
                rows = numbers[sources == source] - self.starts[source]
                frames += [shrunk(as_bytes(pixels[row], self.levels), self.size) for row in rows]
                absent = np.full(len(pixels), np.nan)
                factors.append({name: found.get(name, absent)[rows] for name in self.names})
            joined = {name: np.concatenate([part[name] for part in factors]) for name in self.names}
            episodes.append(
                Episode(episode, np.stack(frames), pairs, with_angles(joined, self.angles))
            )
        return episodes

    def _pictures(self, wanted: str | None) -> tuple[str, Any]:
        """The name and space of the part of the observation that holds the frames."""
        spaces = dict(parts(self.dataset.observation_space))
        names = [name for name, space in spaces.items() if _is_picture(space.shape)]
        require(
            names,
            f"the observations of {self.name} hold no grey or RGB pictures; "
            "choose a data set with image observations, or render its world with collect.gym.",
        )
        require(
            wanted in names or (wanted is None and len(names) == 1),
            f"the pictures of {self.name} are in {', '.join(names)}; name one with --images.",
        )
        return wanted or names[0], spaces[wanted or names[0]]

    def _episode(self, number: int) -> tuple[np.ndarray, Factors]:
        """The pixels (T, H, W, C) and factors of one of Minari's episodes."""
        if not self._last or self._last[0] != number:
            with self._reading():
                episode = self.dataset[number]
            observed = dict(arrays(self.dataset.observation_space, episode.observations))
            pixels = _channels_last(observed.pop(self.images))
            factors: Factors = {}
            for name, values in [*observed.items(), *_infos(episode.infos or {}, "info")]:
                numeric = values.dtype.kind in "biuf" and values.shape[:1] == pixels.shape[:1]
                if numeric and is_state(values.shape[1:]):
                    factors |= columns(name, values)
            self._last = number, pixels, factors
        return self._last[1:]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except ImportError as error:
            raise UserError(f"Minari cannot read {self.name}: {error}") from error
        except (OSError, ValueError, KeyError, AssertionError) as error:
            raise UserError(
                f"Minari cannot read {self.name} ({error}); download or save it again."
            ) from error


def _is_picture(shape: tuple[int, ...]) -> bool:
    """Grey or RGB, with its channels first or last, or a stack of such frames."""
    sides = shape[:-1] if shape[-1:] in [(1,), (3,)] else shape
    return 2 <= len(sides) <= len(shape) <= 4 and min(sides[-2:]) >= MIN_SIDE


def _channels_last(pixels: np.ndarray) -> np.ndarray:
    """Observations as (T, H, W, C). Of a stack of frames, that is the newest."""
    if pixels.shape[-1] not in (1, 3):
        first = pixels.ndim > 3 and pixels.shape[-3] == 3
        pixels = np.moveaxis(pixels, -3, -1) if first else pixels[..., None]
    while pixels.ndim > 4:
        pixels = pixels[:, -1]
    return pixels


def _infos(infos: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for key, value in infos.items():
        if isinstance(value, Mapping):
            yield from _infos(value, f"{prefix}_{key}")
        elif isinstance(value, np.ndarray):
            yield f"{prefix}_{key}", value

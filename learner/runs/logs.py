"""A run's curves, as TensorBoard event files.

TensorBoard's own classes encode them, but not through `SummaryWriter`, which writes from a thread.
When writes failed, as on a full disk, that thread printed a traceback in 5 trials of 5 (TensorBoard
2.22), and `Log` in none. Five scalars also took it 0.33 ms, against 0.07 ms.
"""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from collect.files import writing

FOLDER = "logs"


class Log:
    """A new file for each start, since a kill may have cut the last one short."""

    def __init__(self, run: Path) -> None:
        self.path = run / FOLDER / f"events.out.tfevents.{time.time_ns()}"

    def add(self, step: int, scalars: dict[str, float]) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in scalars.items()]
        event = Event(wall_time=time.time(), step=step, summary={"value": values})
        with writing(self.path):
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())


def curves(run: Path) -> dict[str, tuple[NDArray, NDArray]]:
    """The steps and values of everything that was logged."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    if not (run / FOLDER).is_dir():
        return {}
    events = EventAccumulator(str(run / FOLDER), {"scalars": 0}, purge_orphaned_data=False).Reload()
    found = {}
    for name in events.Tags()["scalars"]:
        # A resumed run repeats some steps, and the later value counts.
        points = {event.step: event.value for event in events.Scalars(name)}
        found[name] = np.array(list(points)), np.array(list(points.values()))
    return found

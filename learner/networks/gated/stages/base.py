"""What the gated network's stages share."""

from torch import Tensor

from learner.networks.gated.stages.data import Data
from learner.stages import Job, Stage


class GatedStage(Stage):
    def __init__(self, job: Job, data: Data) -> None:
        super().__init__(job)
        self.data, self.network, self.device = data, data.network, job.device
        self.gated = job.settings.gate != "open"
        """False for the control, which runs each stage without its use of sparse change."""

    def note(self, name: str) -> Tensor:
        return self.network.notes.get_buffer(name)

"""The stages that train the gated network, in their order."""

from learner.networks.gated.lens import LensNetwork
from learner.networks.gated.network import GatedNetwork
from learner.networks.gated.stages.base import GatedStage
from learner.networks.gated.stages.context import LearnContext
from learner.networks.gated.stages.data import Data
from learner.networks.gated.stages.keypoints import ChooseKeypoints, FindKeypoints
from learner.networks.gated.stages.lens import FitLens, LensData, TrainEncoder
from learner.networks.gated.stages.parts import FindComponents, FindParts
from learner.networks.gated.stages.prediction import Predict
from learner.networks.gated.stages.slots import FindSlots, PolishSlots, RefineSlots
from learner.stages import Job, Stage

STAGES: list[type[GatedStage]] = [
    FindComponents,
    FindParts,
    FindKeypoints,
    ChooseKeypoints,
    FindSlots,
    RefineSlots,
    PolishSlots,
    LearnContext,
    Predict,
]


def stages(job: Job) -> list[Stage]:
    assert isinstance(job.model.network, GatedNetwork)
    has_lens = isinstance(job.model.network, LensNetwork)
    data = (LensData if has_lens else Data)(job.pairs, job.model.network, job.settings.sample)
    return [stage(job, data) for stage in [TrainEncoder, FitLens] * has_lens + STAGES]

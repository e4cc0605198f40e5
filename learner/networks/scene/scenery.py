"""Scenery: a still picture with parts that stay in place and change their look.

Each part, a brick or a digit say, has one unit, whose value numbers the look that it wears.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.base import Frames

TOLERANCE = 24  # grey levels within which two colours are the same; below it lies codec noise
RUN = 8  # parts are read in runs of this many pixels, ten times faster than pixel by pixel
BLOCK = 192  # bytes that are searched for strangers as one


class Scenery(nn.Module):
    looks: Tensor
    """(looks, pixels, 3): picture k shows every part in its look k."""
    part: Tensor
    """(pixels,): the part that a pixel belongs to, or `parts` for the background."""
    counts: Tensor
    """(parts,): how many looks each part has."""
    # Derived from those by `prepare`:
    part_pixels: Tensor
    run_start: Tensor
    run_part: Tensor
    run_looks: Tensor
    run_range: Tensor
    background_range: Tensor
    look_energy: Tensor

    def __init__(self, pixels: int, parts: int, looks: int) -> None:
        super().__init__()
        self.register_buffer("looks", torch.randint(256, (looks, pixels, 3), dtype=torch.uint8))
        self.register_buffer("part", torch.full((pixels,), parts))
        self.register_buffer("counts", torch.full((parts,), looks))
        self.register_load_state_dict_post_hook(lambda module, _: module.prepare())
        self.prepare()

    def prepare(self) -> None:
        """Lay the parts' pixels out as runs, each with its colours in every look."""
        (looks, pixels, _), parts = self.looks.shape, len(self.counts)
        inside = self.part < parts
        part_pixels = inside.nonzero()[:, 0]
        strips, run_part = torch.stack([part_pixels // RUN, self.part[inside]]).unique(dim=1)
        start = (strips * RUN).clamp(max=pixels - RUN)
        covered = start[:, None] + torch.arange(RUN, device=start.device)
        own = (self.part[covered] == run_part[:, None]) & (covered // RUN == strips[:, None])
        colours = self.looks[:, covered].transpose(0, 1)  # runs, looks, RUN, 3
        own = own[:, None, :, None]
        run_looks = (colours * own).flatten(2) / 255
        energy = run_looks.new_zeros(parts, looks)
        energy.index_add_(0, run_part, run_looks.square().sum(dim=2))
        unused = torch.arange(looks, device=start.device) >= self.counts[:, None]
        derived = {
            "part_pixels": part_pixels,
            "run_start": 3 * start,
            "run_part": run_part,
            "run_looks": (run_looks * (-2 / 255)).contiguous(),
            "run_range": _accepted(colours, own).view(2, -1, 3 * RUN),
            "background_range": _accepted(self.looks[0], ~inside[:, None]).flatten(1),
            "look_energy": energy + 1e6 * unused,
        }
        for name, value in derived.items():
            self.register_buffer(name, value, persistent=False)

    def encode(
        self, frames: Frames
    ) -> tuple[Int[Tensor, "batch parts"], Float[Tensor, "batch parts looks"], Tensor]:
        """Each part's nearest look, the squared error that each other look would add, and the
        strangers: pixels, numbered through the batch, that the scenery does not explain."""
        flat = frames.flatten(1)
        (batch, length), runs, looks = flat.shape, len(self.run_start), len(self.looks)
        starts = self.run_start[:, None] + length * torch.arange(batch, device=flat.device)
        read = flat.view(-1).unfold(0, 3 * RUN, 1).index_select(0, starts.view(-1))
        # With the batch last, the product is four times as fast as the other way round.
        overlap = self.run_looks @ read.view(runs, batch, 3 * RUN).float().mT
        error = self.look_energy[..., None].repeat(1, 1, batch)
        least, look = error.index_add_(0, self.run_part, overlap).min(dim=1)

        rows = look[self.run_part] + looks * torch.arange(runs, device=flat.device)[:, None]
        low, span = (bound.index_select(0, rows.view(-1)) for bound in self.run_range)
        in_parts = _outside(read, low, span)
        in_parts = starts.view(-1)[in_parts // (3 * RUN)] + in_parts % (3 * RUN)
        channels = torch.cat([_outside(flat, *self.background_range), in_parts])
        added = (error - least[:, None]).permute(2, 0, 1)
        return look.T, added, (channels // 3).unique_consecutive()

    def colours(self, look: Int[Tensor, "batch parts"], pixels: Int[Tensor, "batch n"]) -> Tensor:
        """The colours, as bytes, that the scenery has at some pixels."""
        worn = F.pad(look, (0, 1)).gather(1, self.part[pixels])
        return F.embedding(worn * len(self.part) + pixels, self.looks.view(-1, 3))

    def decode(self, code: Code) -> Tensor:
        """(batch, pixels, 3) bytes: every part in the look nearest to its unit's value."""
        look = code.round().long().clamp(min=0).minimum(self.counts - 1)
        picture = self.looks[0].repeat(len(code), 1, 1)
        picture[:, self.part_pixels] = self.colours(look, self.part_pixels.expand(len(code), -1))
        return picture

    def error(self, code: Code, errors: Float[Tensor, "batch parts looks"]) -> Tensor:
        """Squared error of the parts. Between two looks it is interpolated, for the soft gates."""
        below = code.detach().long().clamp(min=0).minimum(self.counts - 2)
        ends = errors.gather(2, torch.stack([below, below + 1], dim=-1))
        return torch.lerp(ends[..., 0], ends[..., 1], (code - below).clamp(0, 1)).sum(dim=1)


def _accepted(colours: Tensor, checked: Tensor) -> Tensor:
    """The lowest byte that passes for each colour, and how far above it bytes still pass."""
    low = (colours.int() - TOLERANCE).clamp(min=0).where(checked, 0)
    high = (colours.int() + TOLERANCE).clamp(max=255).where(checked, 255)
    return torch.stack([low, high - low]).to(torch.uint8)


def _outside(values: Tensor, low: Tensor, span: Tensor) -> Tensor:
    """Flat indices of the bytes outside their range. They are few, so skip the empty blocks."""
    flags = (values - low).gt_(span).view(-1)  # bytes below `low` wrap around to large ones
    short = -len(flags) % BLOCK
    blocks = (F.pad(flags, (0, short)) if short else flags).view(-1, BLOCK)
    hit = blocks.view(torch.int64).sum(dim=1).nonzero()[:, 0]
    block, byte = blocks.index_select(0, hit).nonzero().T
    return BLOCK * hit[block] + byte

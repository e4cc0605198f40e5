"""Scenery: a still picture with parts that stay in place and change how they appear.

Each part, a brick or a digit say, has one unit, whose value numbers the template that it shows.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.base import Frames

RUN = 8  # parts are read in runs of this many pixels, ten times faster than pixel by pixel
BLOCK = 192  # bytes that are searched for foreground as one


class Scenery(nn.Module):
    templates: Tensor
    """(templates, pixels, 3): picture k shows every part in its template k."""
    part: Tensor
    """(pixels,): the part that a pixel belongs to, or `parts` for the background."""
    counts: Tensor
    """(parts,): how many templates each part has."""
    # Derived from those by `prepare`:
    part_pixels: Tensor
    run_start: Tensor
    run_part: Tensor
    run_templates: Tensor
    run_range: Tensor
    background_range: Tensor
    template_energy: Tensor

    def __init__(self, pixels: int, parts: int, templates: int, tolerance: int) -> None:
        super().__init__()
        self.tolerance = tolerance
        self.register_buffer(
            "templates", torch.randint(256, (templates, pixels, 3), dtype=torch.uint8)
        )
        self.register_buffer("part", torch.full((pixels,), parts))
        self.register_buffer("counts", torch.full((parts,), templates))
        self.register_load_state_dict_post_hook(lambda module, _: module.prepare())
        self.prepare()

    def prepare(self) -> None:
        """Lay the parts' pixels out as runs, each with its colours in every template."""
        (templates, pixels, _), parts = self.templates.shape, len(self.counts)
        inside = self.part < parts
        part_pixels = inside.nonzero()[:, 0]
        strips, run_part = torch.stack([part_pixels // RUN, self.part[inside]]).unique(dim=1)
        start = (strips * RUN).clamp(max=pixels - RUN)
        covered = start[:, None] + torch.arange(RUN, device=start.device)
        own = (self.part[covered] == run_part[:, None]) & (covered // RUN == strips[:, None])
        colours = self.templates[:, covered].transpose(0, 1)  # runs, templates, RUN, 3
        own = own[:, None, :, None]
        run_templates = (colours * own).flatten(2) / 255
        energy = run_templates.new_zeros(parts, templates)
        energy.index_add_(0, run_part, run_templates.square().sum(dim=2))
        unused = torch.arange(templates, device=start.device) >= self.counts[:, None]
        derived = {
            "part_pixels": part_pixels,
            "run_start": 3 * start,
            "run_part": run_part,
            "run_templates": (run_templates * (-2 / 255)).contiguous(),
            "run_range": self._accepted(colours, own).view(2, -1, 3 * RUN),
            "background_range": self._accepted(self.templates[0], ~inside[:, None]).flatten(1),
            "template_energy": energy + 1e6 * unused,
        }
        for name, value in derived.items():
            self.register_buffer(name, value, persistent=False)

    def encode(
        self, frames: Frames
    ) -> tuple[Int[Tensor, "batch parts"], Float[Tensor, "batch parts templates"], Tensor]:
        """Each part's nearest template, the squared error that each other would add, and the
        foreground: pixels, numbered through the batch, that the scenery does not explain."""
        flat = frames.flatten(1)
        (batch, length), runs, templates = flat.shape, len(self.run_start), len(self.templates)
        starts = self.run_start[:, None] + length * torch.arange(batch, device=flat.device)
        read = flat.view(-1).unfold(0, 3 * RUN, 1).index_select(0, starts.view(-1))
        # With the batch last, the product is four times as fast as the other way round.
        overlap = self.run_templates @ read.view(runs, batch, 3 * RUN).float().mT
        error = self.template_energy[..., None].repeat(1, 1, batch)
        least, nearest = error.index_add_(0, self.run_part, overlap).min(dim=1)

        rows = nearest[self.run_part] + templates * torch.arange(runs, device=flat.device)[:, None]
        low, span = (bound.index_select(0, rows.view(-1)) for bound in self.run_range)
        in_parts = _outside(read, low, span)
        in_parts = starts.view(-1)[in_parts // (3 * RUN)] + in_parts % (3 * RUN)
        channels = torch.cat([_outside(flat, *self.background_range), in_parts])
        added = (error - least[:, None]).permute(2, 0, 1)
        return nearest.T, added, (channels // 3).unique_consecutive()

    def colours(self, index: Int[Tensor, "batch parts"], pixels: Int[Tensor, "batch n"]) -> Tensor:
        """The colours, as bytes, that the scenery has at some pixels."""
        template_index = F.pad(index, (0, 1)).gather(1, self.part[pixels])
        return F.embedding(template_index * len(self.part) + pixels, self.templates.view(-1, 3))

    def decode(self, code: Code) -> Tensor:
        """(batch, pixels, 3) bytes: every part in the template nearest to its unit's value."""
        index = code.round().long().clamp(min=0).minimum(self.counts - 1)
        picture = self.templates[0].repeat(len(code), 1, 1)
        picture[:, self.part_pixels] = self.colours(index, self.part_pixels.expand(len(code), -1))
        return picture

    def error(self, code: Code, errors: Float[Tensor, "batch parts templates"]) -> Tensor:
        """Squared error of the parts. Soft gates need it interpolated between templates."""
        below = code.detach().long().clamp(min=0).minimum(self.counts - 2)
        ends = errors.gather(2, torch.stack([below, below + 1], dim=-1))
        return torch.lerp(ends[..., 0], ends[..., 1], (code - below).clamp(0, 1)).sum(dim=1)

    def _accepted(self, colours: Tensor, checked: Tensor) -> Tensor:
        """The lowest byte that passes for each colour, and how far above it bytes still pass."""
        low = (colours.int() - self.tolerance).clamp(min=0).where(checked, 0)
        high = (colours.int() + self.tolerance).clamp(max=255).where(checked, 255)
        return torch.stack([low, high - low]).to(torch.uint8)


def _outside(values: Tensor, low: Tensor, span: Tensor) -> Tensor:
    """Flat indices of the bytes outside their range. They are few, so skip the empty blocks."""
    flags = (values - low).gt_(span).view(-1)  # bytes below `low` wrap around to large ones
    short = -len(flags) % BLOCK
    blocks = (F.pad(flags, (0, short)) if short else flags).view(-1, BLOCK)
    hit = blocks.view(torch.int64).sum(dim=1).nonzero()[:, 0]
    block, byte = blocks.index_select(0, hit).nonzero().T
    return BLOCK * hit[block] + byte

"""Weights and checkpoints on disk: safetensors, written atomically, with a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from collect.errors import UserError
from collect.files import atomic


def save(path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
    tensors = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    text = json.dumps(notes)
    data = safetensors.torch.save(tensors, {"notes": text, "sha256": checksum(tensors, text)})
    with atomic(path) as partial:
        partial.write_bytes(data)


def load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
        if metadata.get("sha256") == checksum(tensors, metadata.get("notes", "")):
            return tensors, json.loads(metadata["notes"])
    except safetensors.SafetensorError:
        pass
    raise UserError(f"{path} is damaged; copy it again, or delete it and train again.")


def checksum(tensors: dict[str, Tensor], text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {list(value.shape)}".encode())
        digest.update(
            value.cpu()
            .flatten()
            .clone(memory_format=torch.contiguous_format)
            .view(torch.uint8)
            .numpy()
            .data
        )
    return digest.hexdigest()

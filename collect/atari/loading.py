"""Finding and reading agents. Only tensors are read, so no code in a file is ever run."""

import io
import json
import logging
import re
import zipfile
from pathlib import Path

import numpy as np
import safetensors

from collect.atari import old_checkpoints
from collect.atari.agents import Agent, Weights
from collect.atari.emulator import Emulator
from collect.atari.policy import Policy
from collect.console import stderr
from collect.errors import UserError, require

SHIPPED = Path(__file__).with_name("weights")
MAX_BYTES = 256 * 2**20  # the usual CNN takes 13 MiB
HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/(?P<name>\w[\w.-]*))(:(?P<file>.+))?")
SUFFIXES = (".zip", ".safetensors")


def shipped(game: str) -> Path:
    return SHIPPED / f"{game}.safetensors"


def load(name: str, emulator: Emulator) -> Agent:
    """The agent in a file or a Hugging Face repository, checked to fit the emulator's game."""
    path = _locate(name)
    try:
        weights = _safetensors(path, emulator) if path.suffix == ".safetensors" else _zip(path)
    except UserError, PermissionError:
        raise
    except Exception as error:
        raise UserError(
            f"{path} is broken, or holds more than tensors; "
            "give --agent a zip as stable-baselines3's `DQN.save` writes it."
        ) from error
    require(
        all(np.isfinite(values).all() for values in weights.values()),
        f"{path} has weights that are not finite; use an earlier checkpoint.",
    )
    try:
        agent = Agent(weights)
        emulator.reset(np.random.default_rng(0))
        policy = Policy(agent, emulator)
        policy.action(policy.observe())
    except (KeyError, IndexError, ValueError) as error:
        raise UserError(
            f"{path} does not take this game's observations; use the standard CnnPolicy on "
            "84x84 grey frames, or an agent from `python -m collect.train_agent`."
        ) from error
    require(
        agent.actions == len(emulator.actions),
        f"{path} has {agent.actions} actions but {emulator.name} has {len(emulator.actions)}; "
        "use an agent trained on this game with its minimal action set.",
    )
    return agent


def _locate(name: str) -> Path:
    path = Path(name).expanduser()
    for candidate in [path, Path(f"{path}.zip"), path / "agent.safetensors"]:
        if candidate.is_file():
            return candidate
    hub = HUB_ID.fullmatch(name)
    if not hub or hub["repo"].endswith(SUFFIXES) or path.exists():
        raise UserError(
            f"--agent {name} is not a file; give a DQN's zip, a Hugging Face id, or `random`."
        )
    return _download(hub["repo"], hub["file"] or f"{hub['name']}.zip")


def _download(repo: str, file: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    stderr.print(f"Fetching {repo} from Hugging Face.")
    try:
        return Path(hf_hub_download(repo, file))
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UserError(
            f"--agent {repo} is neither a file nor a repository that Hugging Face shows you; "
            "check the name, or run `hf auth login` if it is private."
        ) from error
    except Exception as error:
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 404:
            raise UserError(f"{repo} has no {file}; name it: --agent {repo}:FILE.zip.") from error
        raise UserError(
            f"could not fetch {repo} from Hugging Face; check the network, "
            f"or download {file} elsewhere and give --agent its path."
        ) from error


def _safetensors(path: Path, emulator: Emulator) -> Weights:
    _check_size(path, path.stat().st_size)
    with safetensors.safe_open(path, "numpy") as file:
        game = (file.metadata() or {}).get("game", emulator.name)
        require(game == emulator.name, f"{path} plays {game}; use an agent for {emulator.name}.")
        return _q_network(path, {name: file.get_tensor(name) for name in list(file.keys())})


def _zip(path: Path) -> Weights:
    """`DQN.load` would unpickle the zip's `data`, which runs code and ties it to old versions."""
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(archive.getinfo(name).file_size for name in ["data", "policy.pth"]))
        # Beside each pickle, stable-baselines3 writes a readable description.
        options = json.loads(archive.read("data")).get("policy_kwargs", {})
        policy = archive.read("policy.pth")

    weights = _q_network(path, _tensors(path, policy))
    require(
        options.get("activation_fn", ".ReLU'>").endswith(".ReLU'>")
        and options.get("normalize_images", True)
        and "NatureCNN" in options.get("features_extractor_class", "NatureCNN"),
        f"{path} has its own activation, scaling or feature extractor; "
        "use an agent trained with the default ones.",
    )
    return weights


def _tensors(path: Path, policy: bytes) -> Weights:
    if not policy.startswith(b"PK"):
        arrays = old_checkpoints.read_tensors(policy)
        _check_size(path, sum(array.nbytes for array in arrays.values()))
        return arrays

    import torch

    state = torch.load(io.BytesIO(policy), map_location="cpu", weights_only=True)
    _check_size(path, sum(tensor.nbytes for tensor in state.values()))
    return {name: tensor.float().numpy() for name, tensor in state.items()}


def _q_network(path: Path, state: Weights) -> Weights:
    require(
        "q_net.q_net.0.weight" in state,
        f"{path} is not a DQN (PPO, A2C and QR-DQN agents will not do); "
        "give --agent a DQN, or train one with `python -m collect.train_agent`.",
    )
    return {
        name: values.astype(np.float32)
        for name, values in state.items()
        if name.startswith("q_net.")
    }


def _check_size(path: Path, size: int) -> None:
    require(
        size <= MAX_BYTES,
        f"{path} declares {size >> 20:,} MiB, past an agent's limit of {MAX_BYTES >> 20} MiB; "
        "use a smaller network.",
    )

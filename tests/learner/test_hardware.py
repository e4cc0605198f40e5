"""Sharing cores, and as much of the GPU's path as a processor can check."""

import threading

import pytest
import torch

import learner
from collect import shards
from collect.errors import UserError
from learner import devices, threads
from learner.autoencoder import GatedAutoencoder
from learner.networks.catalogue import initialise
from learner.networks.scene.thresholds import Thresholds
from learner.pairs import Pairs
from learner.settings import PRESETS


@pytest.fixture
def three_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_work_side_by_side_keeps_its_order_and_leaves_the_threads_as_they_were(three_cores):
    done = threads.thread_map(lambda item: (item, torch.get_num_threads()), range(20))
    assert done == [(item, 1) for item in range(20)]
    later = threading.Thread(target=lambda: done.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert done[-1] == torch.get_num_threads() == 3


def test_codes_do_not_depend_on_the_cores(toy_run, episode, request):
    model, frames = learner.load(toy_run), episode(100, 500).frames
    alone = model.encode(frames)
    request.getfixturevalue("three_cores")
    assert model.encode(frames) == pytest.approx(alone, abs=1e-4)


def model_and_batch(preset, folder):
    pairs, settings = Pairs(shards.open_folder(folder), [], seed=0), PRESETS[preset]("video")
    model = GatedAutoencoder(initialise(pairs, settings), settings)
    return model, torch.from_numpy(next(pairs.batches(2, model.network.size)))


def loss(model, frames):
    torch.manual_seed(0)
    total = sum(model(frames, 5.0)[0].values())
    total.backward()
    return total.item()


@pytest.mark.parametrize("preset", sorted(set(PRESETS) - {"gated", "faces"}))
def test_every_tensor_is_made_on_the_models_device(toy, monkeypatch, preset):
    monkeypatch.setattr("learner.networks.tracker.SCENE", Thresholds(detector_steps=5))
    model, frames = model_and_batch(preset, toy)
    expected, code = (
        loss(model, frames),
        model.network.encode(model.network.observe(frames)).detach(),
    )
    with torch.device("meta"):  # the default is now another device, as the CPU is beside a GPU
        assert loss(model, frames) == expected
        assert model.eval().weights(*code.chunk(2)).is_cpu
        assert not model.network.decodes or model.network.decode(code).is_cpu


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_more_processes_than_gpus_are_refused_by_every_one_of_them(monkeypatch, name):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    for rank in "01":
        monkeypatch.setenv("LOCAL_RANK", rank)
        with pytest.raises(UserError, match="has 1 for 2; lower --nproc-per-node"):
            devices.find_device(name)
        assert devices.find_device("cpu").type == "cpu"


def test_a_processor_trains_in_bfloat16_only_if_it_is_known_to_have_it(monkeypatch):
    processor, found = torch.device("cpu"), {"avx2": True}
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: found)
    assert not devices.has_bfloat16(processor)
    found["avx512_bf16"] = True
    assert devices.has_bfloat16(processor)
    with monkeypatch.context() as held:
        held.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
        assert not devices.has_bfloat16(processor)

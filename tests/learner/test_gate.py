import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from learner.gate import SIGMA, Gate, PaperGate, sharpen, swap, top_weight


@pytest.mark.parametrize("gamma", [1, 2.5, 30, 100])
def test_a_head_in_training_is_the_papers_equation(gamma):
    torch.manual_seed(0)
    gate, (previous, current) = PaperGate(units=6, heads=1), torch.randn(2, 5, 6)
    torch.manual_seed(1)
    weights = gate(previous, current, gamma)[:, 0]

    torch.manual_seed(1)
    w = gate.score(torch.cat([previous, current], dim=1)).sigmoid()
    powers = (w + SIGMA * torch.randn(5, 6)).clamp(min=0).double() ** gamma
    assert SIGMA == 0.1
    torch.testing.assert_close(weights, (powers / powers.sum(1, keepdim=True)).float())


def test_sharpening_survives_powers_that_underflow():
    assert sharpen(torch.tensor([0.02, 0.01, 0.0, -0.1]), 4000).tolist() == [1, 0, 0, 0]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([Gate, PaperGate]), st.integers(1, 4), st.integers(4, 30), st.integers(0, 99)
)
def test_in_evaluation_at_most_one_unit_a_head_is_swapped_exactly(kind, heads, units, seed):
    torch.manual_seed(seed)
    gate, (previous, current) = kind(units, heads).eval(), torch.randn(2, 8, units)
    weights = gate(previous, current)
    mixed = swap(previous, current, weights)
    assert torch.equal(weights, gate(previous, current))
    assert set(weights.unique().tolist()) == {0, 1} and top_weight(weights) == 1
    assert ((mixed == previous) | (mixed == current)).all()
    assert ((mixed == current).sum(dim=1) <= heads).all()


def test_heads_take_different_units_largest_change_first():
    current = torch.tensor([[0, 2.0, 0, -9, 0.5]])
    assert Gate(5, 3).eval()(torch.zeros(1, 5), current).argmax(-1).tolist() == [[3, 1, 4]]


def test_optional_heads_stay_shut_when_nothing_is_left():
    weights = Gate(4, 3, optional=True).eval()(torch.zeros(1, 4), torch.tensor([[0, 2.0, 0, 0]]))
    assert weights.sum(dim=-1).tolist() == [[1, 0, 0]]


def test_a_head_learns_that_a_small_change_matters_more():
    torch.manual_seed(0)
    gate, previous = Gate(units=3, heads=1), torch.randn(256, 3)
    current = previous + torch.tensor([2.0, 0.5, 0])
    assert (gate.eval()(previous, current).argmax(-1) == 0).all()
    optimiser = torch.optim.Adam(gate.train().parameters(), 0.05)
    for step in range(100):
        optimiser.zero_grad()
        mixed = swap(previous, current, gate(previous, current, 1 + step / 10))
        (mixed - current)[:, 1].square().mean().backward()
        optimiser.step()
    assert (gate.eval()(previous, current).argmax(-1) == 1).all()

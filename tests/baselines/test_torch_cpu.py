"""The fast layers and Muon, against PyTorch's own in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panda_env._util.matmul import product

torch = pytest.importorskip("torch", "2.13")

from panda_env.baselines.experiments import torch_cpu  # noqa: E402

sides = st.sampled_from([1, 3, 16, 63, 64, 97, 128, 300])


@given(sides, sides, sides, st.booleans(), st.booleans(), st.integers(1, 3))
def test_a_product_of_any_shape_and_order_is_numpys(rows, depth, cols, flips, skips, threads):
    random = np.random.default_rng(0)
    left = random.standard_normal((rows, depth), np.float32)
    right = random.standard_normal((depth, cols * (1 + skips)), np.float32)[:, :: 1 + skips]
    found = product(np.asfortranarray(left) if flips else left, right, threads)
    np.testing.assert_allclose(found, left.astype(float) @ right, atol=2e-4)


def test_a_product_that_would_read_past_its_factors_is_refused():
    with pytest.raises(ValueError, match="cannot multiply"):
        product(np.ones((2, 3), np.float32), np.ones((4, 2), np.float32))
    with pytest.raises(TypeError, match="float32"):
        product(np.ones((2, 3)), np.ones((3, 2), np.float32))


@pytest.fixture(params=[1, 3])
def threads(request):
    token = torch_cpu._threads.set(request.param)
    yield
    torch_cpu._threads.reset(token)


def assert_same_outputs_and_gradients(ours, theirs, shape, *state):
    theirs.double().load_state_dict(ours.state_dict())
    whole = (3 * torch.randn(shape)).requires_grad_()
    exact = whole.detach().double().requires_grad_()
    found = ours(whole.split([shape[-1] - 1, 1], -1), *state)
    expected = theirs(exact, *(tuple(each.double() for each in pair) for pair in state))
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=1e-5, check_dtype=False)
    weights = torch.randn((found[0] if state else found).shape)
    for outputs in (found, expected):
        ((outputs[0] if state else outputs) * weights).sum().backward()
    for one, other in zip([whole, *ours.parameters()], [exact, *theirs.parameters()], strict=True):
        torch.testing.assert_close(one.grad.double(), other.grad, atol=3e-4, rtol=1e-4)
    return whole, found


@pytest.mark.parametrize(("inputs", "size", "count"), [(64, 128, 70), (5, 7, 2), (20, 33, 200)])
def test_the_lstm_is_pytorchs(inputs, size, count, threads):
    torch.manual_seed(0)
    ours, state = torch_cpu.LSTM(inputs, size), tuple(torch.randn(2, 1, count, size))
    theirs, shape = torch.nn.LSTM(inputs, size), (6, count, inputs)
    whole, found = assert_same_outputs_and_gradients(ours, theirs, shape, state)
    with torch.no_grad():
        torch.testing.assert_close(ours([whole], state), found, atol=0, rtol=0)


@pytest.mark.parametrize(("inputs", "outputs"), [(191, 128), (3, 5)])
def test_the_dense_layer_is_pytorchs(inputs, outputs, threads):
    class Plain(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows).relu()

    torch.manual_seed(0)
    layers = torch_cpu.LinearReLU(inputs, outputs), Plain(inputs, outputs)
    assert_same_outputs_and_gradients(*layers, (5, 60, inputs))


@pytest.mark.parametrize("shape", [(128, 32), (24, 47)])
def test_muon_steps_as_pytorchs_does_up_to_its_rounding(shape):
    torch.manual_seed(0)
    first = torch.randn(shape)
    ours, theirs = first.clone(), first.clone()
    settings = {"weight_decay": 0.1, "momentum": 0.9}
    optimizers = torch_cpu.Muon([ours], **settings), torch.optim.Muon([theirs], **settings)
    for gradient in [torch.zeros(shape), *torch.randn(4, *shape)]:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    assert (ours - theirs).norm() < 0.02 * (theirs - first).norm()


def test_muons_iteration_is_stable_on_a_gradient_of_rank_one():
    gradient = np.outer(*np.random.default_rng(0).standard_normal((2, 128), np.float32))
    unit = torch.from_numpy(gradient / np.linalg.norm(gradient))
    values = np.linalg.svdvals(torch_cpu._orthogonalised(unit).numpy())
    assert 0.6 < values[0] < 1.3
    assert values[1] < 0.01


def test_training_gives_pytorch_its_threads_back(monkeypatch):
    monkeypatch.setattr(torch_cpu, "has_bfloat16", lambda: False)
    torch.set_num_threads(2)
    with torch_cpu.tuned():
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)

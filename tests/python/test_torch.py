"""torch's tensors, where torch is installed."""

import pytest
from triton.tools.tensor_descriptor import TensorDescriptor

import kernels
from txbarrier import check

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e5m2])
def test_results_come_back(dtype: object) -> None:
    x, y = torch.arange(8.0).to(dtype), torch.zeros(8).to(dtype)
    assert check(kernels.scale, (1,), x, y, 8)
    assert torch.equal(y.float(), 2 * torch.arange(8.0))


def test_a_column_of_a_tensor_that_needs_gradients() -> None:
    x, y = torch.arange(100.0, requires_grad=True), torch.zeros(100, 3)
    assert check(kernels.scale, (1,), x, y[:, 1], 100, target_step=y.stride(0))
    assert torch.equal(y, torch.outer(2 * x, torch.tensor([0.0, 1, 0])))


def test_a_tensor_aliases_its_numpy_view() -> None:
    x = torch.arange(201.0)
    assert check(kernels.scale, (2,), x, x.numpy()[1:], 200).verdict == "race"


def test_a_descriptor_that_pads_with_nan() -> None:
    x, y = torch.ones(12, 32), torch.zeros(16, 32)
    source = TensorDescriptor.from_tensor(x, [8, 32], padding="nan")
    assert check(kernels.copy_tiles, (2,), source, TensorDescriptor.from_tensor(y, [8, 32]))
    assert (y[:12] == 2).all()
    assert y[12:].isnan().all()


def test_an_empty_tensor() -> None:
    assert check(kernels.scale, (1,), torch.empty(0), torch.empty(0), 0)


def test_a_tensor_elsewhere() -> None:
    with pytest.raises(ValueError, match="`source` is on the device `meta`"):
        check(kernels.scale, (1,), torch.empty(8, device="meta"), torch.empty(8), 8)

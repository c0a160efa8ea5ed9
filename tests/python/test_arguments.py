"""A kernel gets its arguments as from Triton's own launch, and its results come back."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

import kernels
from txbarrier import Checker, check, tensor


def numbers(count: int) -> NDArray[np.float32]:
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100"])
def test_results_come_back(arch: str) -> None:
    x, y = numbers(200), np.zeros(200, np.float32)
    assert check(kernels.scale, (2,), x, y, 200, arch=arch)
    assert_array_equal(y, 2 * numbers(200))
    assert_array_equal(x, numbers(200))


def test_a_callable_grid_sees_keywords_and_defaults() -> None:
    def grid(meta: dict[str, Any]) -> tuple[int]:
        return (triton.cdiv(meta["source"].numel(), meta["BLOCK"]),)

    y = np.zeros(200, np.float32)
    assert check(kernels.scale, grid, n=200, target=y, source=numbers(200), factor=3.0)
    assert_array_equal(y, 3 * numbers(200))


def test_a_grid_of_three_dimensions() -> None:
    out = np.zeros((2, 3, 4), np.int32)
    assert check(kernels.place, (4, 3, 2), out, num_warps=1)
    z, y, x = np.indices(out.shape)
    assert_array_equal(out, 100 * z + 10 * y + x)


def test_each_program_is_a_cluster() -> None:
    y = np.zeros(512, np.float32)
    report = check(kernels.scale, (2,), numbers(512), y, 512, BLOCK=256, num_ctas=2)
    assert report
    launch = report.runs[0].json["launch"]
    assert (launch["grid"], launch["cluster"]) == ([4, 1, 1], [2, 1, 1])
    assert_array_equal(y, 2 * numbers(512))


def test_scalars_of_each_width_and_names_like_options() -> None:
    out = np.zeros(7, np.float64)
    assert check(kernels.scalars, (1,), out, True, -3, -(2**40), 0.5, -1.5, 2**63, time=0.25)
    assert_array_equal(out, [1, -3, -(2**40), 0.5, -1.5, 2**63, 0.25])


def test_tuples_and_none() -> None:
    class Term(NamedTuple):
        values: NDArray[np.float32]
        weight: int

    x, out = numbers(8), np.zeros(1, np.float32)
    assert check(kernels.add_pair, (1,), (x[4:], Term(x[2:], 10), 1), out, None)
    assert out[0] == 24


def test_the_kernel_sees_the_target() -> None:
    out = np.zeros(2, np.int32)
    assert check(kernels.target, (1,), out, arch="sm_80")
    assert check(kernels.target, (1,), out[1:], arch="sm_90")
    assert_array_equal(out, [0, 1])


@pytest.mark.parametrize(("start", "is_wide"), [(0, True), (1, False)])
def test_alignment_specialises_the_kernel(tmp_path: Path, start: int, is_wide: bool) -> None:
    x, y = numbers(513)[start:], np.zeros(512, np.float32)
    assert Checker(save=tmp_path).check(kernels.scale, (1,), x, y, 512, BLOCK=512)
    ptx = json.loads((tmp_path / "scale.launch").read_text())["ptx"]
    assert ("ld.global.v4" in ptx) == is_wide
    assert_array_equal(y, 2 * x[:512])


def test_a_misaligned_storage_keeps_its_aligned_views() -> None:
    storage = np.frombuffer(memoryview(bytearray(4 * 520))[4:], np.float32)
    x = storage[-storage.ctypes.data % 16 // 4 :][:512]
    x[:] = numbers(512)
    assert check(kernels.scale, (1,), x, x, 512, BLOCK=512)
    assert_array_equal(x, 2 * numbers(512))


def test_strided_and_reversed_views() -> None:
    x, y = numbers(100)[::-1], np.zeros((100, 3), np.float32)
    assert check(kernels.scale, (1,), x, y[:, 1], 100, source_step=-1, target_step=3)
    assert_array_equal(y, np.outer(2 * x, [0, 1, 0]))


def test_views_of_one_array_alias() -> None:
    x = numbers(400)
    assert check(kernels.scale, (2,), x[:200], x[200:], 200)
    assert_array_equal(x[200:], 2 * numbers(200))
    shifted = as_strided(x[1:], (200,))
    assert check(kernels.scale, (2,), x, shifted, 200).verdict == "race"


def test_a_read_only_array_is_never_written() -> None:
    x, y = np.frombuffer(numbers(200).tobytes(), np.float32), np.zeros(200, np.float32)
    assert check(kernels.scale, (2,), x, y, 200)
    with pytest.raises(ValueError, match="writes to `target`, which is read-only"):
        check(kernels.scale, (2,), y, x, 200)
    assert_array_equal(x, numbers(200))


def test_an_empty_array() -> None:
    assert check(kernels.scale, (1,), numbers(0), numbers(0), 0)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_narrow_floats(dtype: Any) -> None:
    x, y = numbers(8).astype(dtype), np.zeros(8, dtype)
    assert check(kernels.scale, (1,), x, y, 8)
    assert_array_equal(y.astype(np.float32), 2 * numbers(8))


def test_a_reinterpreted_array() -> None:
    bits, y = numbers(8).astype(np.float16).view(np.int16), np.zeros(8, np.float16)
    assert check(kernels.scale, (1,), triton.reinterpret(tensor(bits), tl.float16), y, 8)
    assert_array_equal(y, 2 * numbers(8))


@pytest.mark.parametrize(
    ("grid", "error", "message"),
    [((0,), ValueError, "empty"), (2, TypeError, "not a tuple"), ((1,) * 4, TypeError, "three")],
)
def test_a_bad_grid(grid: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        check(kernels.scale, grid, numbers(200), numbers(200), 200)


def test_a_bad_kernel_or_card(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(TypeError, match="is not a kernel"):
        check(print, (1,))
    with pytest.raises(ValueError, match="'sm_70', and not one of sm_80"):
        check(kernels.place, (1,), numbers(1), arch="sm_70")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(TypeError, match="unset TRITON_INTERPRET"):
        check(triton.jit(kernels.place.fn), (1,), numbers(1))


def test_triton_keeps_its_driver(monkeypatch: pytest.MonkeyPatch) -> None:
    own = object()
    monkeypatch.setattr(triton.runtime.driver, "_active", own)
    with pytest.raises(TypeError, match="missing"):
        check(kernels.scale, (1,))
    assert triton.runtime.driver.active is own

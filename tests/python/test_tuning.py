"""Kernels under `triton.autotune` and `triton.heuristics`."""

from typing import Any

import numpy as np
import pytest
import triton
from numpy.testing import assert_array_equal
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources
from triton.tools.tensor_descriptor import TensorDescriptor

import kernels
from txbarrier import Checker, check, tensor


def tuned(*steps: int, **options: Any) -> Any:
    configs = [triton.Config({"BLOCK": 128, "STEP": step}) for step in steps]
    return triton.autotune(configs, key=[], **options)(kernels.increment)


def test_every_config_starts_from_the_same_arrays() -> None:
    configs = [triton.Config({"BLOCK": block}) for block in (128, 256)]
    kernel = triton.heuristics({"STEP": lambda args: args["BLOCK"]})(kernels.increment)
    kernel = triton.autotune(configs, key=[])(kernel)
    counts = np.zeros(256, np.int32)
    report = check(kernel, lambda meta: (256 // meta["BLOCK"],), counts)
    assert [run.json["launch"]["grid"][0] for run in report.runs] == [2, 1]
    assert report
    assert_array_equal(counts, 1)
    assert not kernel.cache


def test_a_fault_in_any_config_fails() -> None:
    report = check(tuned(128, 64, 32), (2,), np.zeros(256, np.int32))
    assert report.verdict == "race"
    assert [run.verdict for run in report.runs] == ["ok", "race"]
    assert "config 1 (BLOCK=128, STEP=64" in str(report)


def test_pruned_configs_are_not_launched() -> None:
    pruning = {"early_config_prune": lambda configs, args, **_: configs[1:]}
    assert check(tuned(64, 128, prune_configs_by=pruning), (2,), np.zeros(256, np.int32))


def test_what_is_left_out_is_an_assumption() -> None:
    counts = np.zeros(256, np.int32)
    report = Checker(only_configs=[1, 2]).check(tuned(64, 256, 128), (2,), counts)
    assert report
    assert "leaves out 1 of 3" in report.assumptions[-2]
    assert "STEP=256" in report.assumptions[-1]
    with pytest.raises(ValueError, match="configurations 0 to 1"):
        Checker(only_configs=[2]).check(tuned(64, 128), (2,), counts)


def test_a_kernel_with_no_autotuner_has_one_config() -> None:
    arguments = (np.zeros(256, np.int32), 128, 128)
    assert Checker(only_configs=[0]).check(kernels.increment, (2,), *arguments)
    with pytest.raises(ValueError, match="configurations 0 to 0"):
        Checker(only_configs=[1]).check(kernels.increment, (2,), *arguments)


def test_no_config_that_compiles_is_an_error() -> None:
    with pytest.raises(CompileTimeAssertionFailure):
        check(tuned(256, 512), (2,), np.zeros(256, np.int32))


def test_a_hook_sizes_the_descriptors() -> None:
    def config(rows: int) -> Any:
        def hook(args: dict[str, Any]) -> None:
            args["source"].block_shape = args["target"].block_shape = [rows, 32]

        return triton.Config({}, pre_hook=hook)

    x, y = np.ones((16, 32), np.float32), np.zeros((16, 32), np.float32)
    source, target = (TensorDescriptor.from_tensor(tensor(it), [1, 1]) for it in (x, y))
    kernel = triton.autotune([config(8), config(16)], key=[])(kernels.copy_tiles)
    assert check(kernel, lambda meta: (16 // meta["source"].block_shape[0],), source, target)
    assert_array_equal(y, 2)


def test_too_much_shared_memory() -> None:
    x = TensorDescriptor.from_tensor(tensor(np.ones((256, 256), np.float32)), [256, 256])
    with pytest.raises(OutOfResources, match="shared memory"):
        check(kernels.copy_tiles, (1,), x, x, num_warps=32)

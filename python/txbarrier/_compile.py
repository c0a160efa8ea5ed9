"""Has Triton compile a kernel as its own launch would, for a card that is not there."""

import copy
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, Heuristics, JITFunction, driver
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.interpreter import InterpretedFunction

from ._launch import Compiled, Grid

# The most shared memory that a block may have (CUDA Programming Guide, "Compute Capabilities").
_SHARED_BYTES = {"sm_80": 163 << 10, "sm_90": 227 << 10, "sm_100": 227 << 10, "sm_120": 99 << 10}

# Triton has one active driver for the whole process.
_driver_lock = threading.RLock()


@dataclass(frozen=True)
class _Driver:
    """As much of a driver as compiling needs."""

    arch: str

    def get_current_device(self) -> str:
        # This keys each kernel's cache, and so keeps our entries apart from a real card's.
        return self.arch

    def get_current_stream(self, device: str) -> None:
        return None

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", int(self.arch.removeprefix("sm_")), 32)

    @contextmanager
    def active(self) -> Iterator[None]:
        with _driver_lock:
            previous = driver._active  # `driver.active` would look for a GPU.
            driver.set_active(self)
            try:
                yield
            finally:
                driver.set_active(previous)


class Compiler:
    """Follows one call of `kernel[grid]` through the kernel's decorators."""

    def __init__(self, arch: str, grid: Grid, only_configs: Collection[int] | None) -> None:
        if arch not in _SHARED_BYTES:
            raise ValueError(f"`arch` is {arch!r}, and not one of {', '.join(_SHARED_BYTES)}")
        self._driver = _Driver(arch)
        self._grid = grid
        self._only_configs = only_configs
        self.left_out: list[str] = []
        """Why each configuration of an autotuner that was not compiled was not."""

    def launches(
        self, kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Iterator[Compiled]:
        """Each launch that the call makes. Use each before the next: hooks change arguments."""
        for compiled in self._launches(kernel, args, kwargs):
            if compiled.config_number is None:
                self._choose(1)
            yield compiled

    def _launches(
        self, kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Iterator[Compiled]:
        if isinstance(kernel, Autotuner):
            yield from self._tuned(kernel, args, kwargs)
        elif isinstance(kernel, Heuristics):
            kwargs = dict(kwargs)
            for name, heuristic in kernel.values.items():
                kwargs[name] = self._call(heuristic, _named(kernel, args) | kwargs)
            yield from self._launches(kernel.fn, args, kwargs)
        elif isinstance(kernel, JITFunction):
            yield self._compile(kernel, args, kwargs)
        elif isinstance(kernel, InterpretedFunction):
            raise TypeError("the kernel is interpreted, and so has no PTX; unset TRITON_INTERPRET")
        else:
            raise TypeError(f"{kernel!r} is not a kernel of `triton.jit` or `gluon.jit`")

    def _tuned(
        self, tuner: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Iterator[Compiled]:
        """An autotuner launches every configuration that fits, and any of them may win."""
        tuner = copy.copy(tuner)
        tuner.nargs = _named(tuner, args)
        configs = tuner.configs
        if len(configs) > 1:
            configs = self._call(tuner.prune_configs, kwargs)
        chosen = self._choose(len(configs))

        refusals = []
        for number in chosen:
            config = configs[number]
            tuned = dict(**kwargs, **config.all_kwargs())
            settings = ", ".join(f"{name}={value}" for name, value in config.all_kwargs().items())
            label = f"config {number} ({settings})"
            if config.pre_hook:
                self._call(config.pre_hook, tuner.nargs | tuned)
            try:
                for compiled in self._launches(tuner.fn, args, tuned):
                    yield replace(compiled, config=label, config_number=number)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError) as refusal:
                refusals.append(refusal)
                self.left_out.append(f"{label} cannot run: {str(refusal).splitlines()[-1]}")
        if len(refusals) == len(chosen):
            raise refusals[0]

    def _choose(self, configs: int) -> Sequence[int]:
        numbers = range(configs)
        chosen = numbers if self._only_configs is None else sorted(set(self._only_configs))
        if not chosen or not set(chosen) <= set(numbers):
            raise ValueError(f"`only_configs` must name some of configurations 0 to {configs - 1}")
        if unchosen := configs - len(chosen):
            self.left_out.append(f"`only_configs` leaves out {unchosen} of {configs} configs")
        return chosen

    def _compile(self, kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Compiled:
        binary = self._call(kernel.run, *args, grid=self._grid, warmup=True, **kwargs)
        shared, most = binary.metadata.shared, _SHARED_BYTES[self._driver.arch]
        if shared > most:
            raise OutOfResources(shared, most, "shared memory")

        own = {name: value for name, value in kwargs.items() if name in kernel.arg_names}
        bound = kernel.signature.bind(*args, **own)
        bound.apply_defaults()
        grid = self._call(self._grid, bound.arguments) if callable(self._grid) else self._grid
        return Compiled(
            binary.asm["ptx"], binary.metadata, binary.src.signature, bound.arguments, grid
        )

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Hooks may ask for the target too."""
        with self._driver.active():
            return function(*args, **kwargs)


def _named(kernel: Any, args: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(kernel.arg_names, args, strict=False))

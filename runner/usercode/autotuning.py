"""Follows Triton's launches and its autotuners, and makes one of those take a given config.

Which config wins differs between GPUs, sizes and runs, so each must be right. Without a GPU nothing is timed, and an
autotuner takes the first config that compiles and fits.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

# What an autotuner passes a config over for.
_UNFIT = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")
_IN_TF32 = re.compile(r"inputPrecision = tf32\b")


@dataclass
class Tuning:
    """Autotuners go by their kernels' names, and configs by their words. `forced` is taken wherever it fits."""

    forced: Mapping[str, str] = field(default_factory=dict)
    # Of each autotuner that has run: its configs after pruning, and the one that it took last.
    offered: dict[str, list[str]] = field(default_factory=dict)
    taken: dict[str, str] = field(default_factory=dict)
    # By the hash of each kernel that was launched, whether its tl.dot rounds to TF32.
    kernels: dict[str, bool] = field(default_factory=dict)

    @contextmanager
    def following(self) -> Iterator[None]:
        _following.append(self)
        try:
            yield
        finally:
            _following.pop()


_following: list[Tuning] = []


def in_words(configs: Mapping[str, str]) -> str:
    return "; ".join(f"{kernel}: {config}" for kernel, config in configs.items())


def _words_of(config: Any) -> str:
    usual = {"num_ctas": 1, "maxnreg": None}
    options = config.all_kwargs().items()
    return ", ".join(f"{name}={value}" for name, value in options if name not in usual or value != usual[name])


def follow_launches(compiler: Any) -> None:
    describe = compiler.CompiledKernel.launch_metadata

    @wraps(describe)
    def noting(self: Any, *args: Any) -> Any:
        if _following and self.hash not in _following[-1].kernels:
            rounds = ".tf32" in self.asm["ptx"] and _IN_TF32.search(self.asm.get("ttir", ""))
            _following[-1].kernels[self.hash] = bool(rounds)
        return describe(self, *args)

    compiler.CompiledKernel.launch_metadata = noting


def follow_autotuners(autotuner: Any, can_time: bool) -> None:
    run = autotuner.Autotuner.run

    @wraps(run)
    def choosing(self: Any, *args: Any, **kwargs: Any) -> Any:
        tuning, name = _following[-1] if _following else Tuning(), self.base_fn.__name__
        # A timed pass is spared the rest.
        if len(self.configs) < 2 or (can_time and name in tuning.taken and not tuning.forced):
            return run(self, *args, **kwargs)
        self.nargs = dict(zip(self.arg_names, args, strict=False))
        configs = {_words_of(config): config for config in self.prune_configs(kwargs)}
        tuning.offered[name] = list(dict.fromkeys([*tuning.offered.get(name, ()), *configs]))
        tried = [words for words in configs if words == tuning.forced.get(name)] + ([] if can_time else list(configs))
        for left, words in enumerate(tried, 1 - len(tried)):
            tuning.taken[name] = words
            try:
                return _with_only(self, configs[words], partial(run, self, *args, **kwargs))
            except Exception as error:
                if type(error).__name__ not in _UNFIT or not (can_time or left):
                    raise
        returned = run(self, *args, **kwargs)
        tuning.taken[name] = _words_of(self.best_config)
        return returned

    autotuner.Autotuner.run = choosing


def _with_only(tuner: Any, config: Any, run: Callable[[], Any]) -> Any:
    configs, tuner.configs = tuner.configs, [config]
    try:
        return run()
    finally:
        tuner.configs = configs

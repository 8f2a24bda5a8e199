"""The composed config, for --cfg."""

from typing import Any

from runner.config import hydra_node
from runner.config.composer import Composer
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.spec.errors import ConfigError, suggestion
from runner.spec.points import with_defaults
from runner.spec.settings import nested


def composed_config(overrides: Overrides, part: str, package: str | None) -> Any:
    """`part` is job, hydra or all."""
    tree: Any = {}
    if part != "job":
        tree |= hydra_node.as_dict(Composer(overrides.config_dirs), overrides.hydra)
    if part != "hydra":
        tree |= _job(overrides)
    for name in package.split(".") if package and package != "_global_" else ():
        if not isinstance(tree, dict) or name not in tree:
            raise ConfigError(
                f"--package {package}: no '{name}'; {suggestion(name, tree if isinstance(tree, dict) else ())}"
            )
        tree = tree[name]
    return tree


def _job(overrides: Overrides) -> dict[str, Any]:
    """Each key with the kernel's default filled in. Those that differ between points stand under sweep."""
    request = build_request(overrides)
    values: dict[str, dict[Any, None]] = {}
    for point in request.points:
        for key, value in with_defaults(request.kernels[point.variant], point).to_keys().items():
            values.setdefault(key, {})[value] = None
    if len(overrides_swept := dict.fromkeys(" ".join(point.overrides) for point in request.points)) > 1:
        values["overrides"] = overrides_swept
    job = nested({key: next(iter(found)) for key, found in values.items() if len(found) == 1})
    if swept := {key: list(found) for key, found in values.items() if len(found) > 1}:
        job["sweep"] = swept
    if "kernel" in job:
        name = job.pop("kernel")
        job["kernel"] = {"name": name, **request.kernels[request.points[0].variant].fields}
    return job

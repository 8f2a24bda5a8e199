"""--cfg and --info."""

from runner.cli import terminal
from runner.config import hydra_node
from runner.config.composer import Composer, choice
from runner.config.display import composed_config
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.sweep.provenance import to_yaml


def show_config(overrides: Overrides, part: str, package: str | None) -> None:
    config = composed_config(overrides, part, package)
    terminal.out.print(terminal.text(to_yaml(config).rstrip() if isinstance(config, dict) else str(config)))


def show_info(overrides: Overrides, topic: str) -> None:
    """Describes the first point's composition."""
    point = build_request(overrides).points[0]
    composer, kernel = Composer(overrides.config_dirs).serving(point.kernel)
    choices = [choice(group, name) for group, name in (("kernel", kernel), ("experiment", point.experiment)) if name]
    hydra_node.show_info(composer, topic, [*choices, *overrides.hydra])

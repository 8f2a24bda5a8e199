"""`list`: the kernels, by family, and the experiments."""

from collections.abc import Sequence

from rich.text import Text

from runner.cli import terminal
from runner.cli.parser import Parser
from runner.cli.terminal import text
from runner.config.composer import Composer
from runner.files.paths import with_relative_paths
from runner.spec.errors import ConfigError
from runner.spec.kernel import Kernel


def _tunables(kernel: Kernel) -> str:
    keys = [key for key in ("block", "grid", "cache") if key in kernel.takes]
    return " ".join([*keys, *(f"params.{name}={value}" for name, value in kernel.spec.params.items())])


def _dtypes(kernel: Kernel) -> str:
    return " ".join(kernel.spec.dtypes) or ("any" if "dtype" in kernel.takes else "fixed")


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="python -m runner list", description="Lists the kernels, by family, and the experiments.")
    parser.add_config_dir()
    composer = Composer(parser.parse_args(arguments).config_dir)
    families: dict[str, list[Kernel]] = {}
    experiments: list[list[str | Text]] = []
    # One broken file is named, and hides no other.
    broken = []
    for name in composer.folders.names("kernel"):
        try:
            kernel = composer.kernel(name)
            families.setdefault(kernel.spec.family or name, []).append(kernel)
        except ConfigError as error:
            broken.append(error)
    for name in composer.folders.names("experiment"):
        try:
            experiments.append([text(name, "cyan"), composer.experiment(name).about])
        except ConfigError as error:
            broken.append(error)

    for family, kernels in sorted(families.items()):
        terminal.out.print(text(family, "bold"))
        # Up the ladder: the techniques, the tuned kernel, the vendor's.
        for kernel in sorted(kernels, key=lambda kernel: (kernel.spec.baseline, kernel.name == family)):
            about = kernel.spec.about + (" (baseline)" if kernel.spec.baseline else "")
            terminal.out.print(text(f"  {kernel.name:<20} ", "cyan") + text(about))
            terminal.out.print(
                text(f"{'':<23}dtypes: {_dtypes(kernel)}; tunables: {_tunables(kernel) or 'none'}", "dim")
            )
    terminal.out.print(text("\nexperiments", "bold"))
    terminal.print_table(experiments, indent="  ")
    for problem in broken:
        terminal.error(with_relative_paths(str(problem)))
    return 2 if broken else 0

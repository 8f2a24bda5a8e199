import sys

from runner.spec.errors import ConfigError
from runner.spec.hardware.systems import require_system

_ONLY_READ = {"report", "compare", "list", "--help", "-h", "--version"}

if __name__ == "__main__":
    try:
        require_system(only_reads=bool(_ONLY_READ & set(sys.argv[1:2])))
    except ConfigError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)

    # Only now: on Windows, the import itself would fail.
    from runner.cli.program import run_as_program

    run_as_program()

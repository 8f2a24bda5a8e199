"""Tab completion, through Hydra's flag: `-sc install=SHELL` prints a script that asks `-sc query=SHELL`."""

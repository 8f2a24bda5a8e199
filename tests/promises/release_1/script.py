"""As a user of the first release might have written it. It takes the backend's name."""

import subprocess
import sys

import runner

KEYS = {"backend": sys.argv[1], "output": "store"}


def command(*words):
    return subprocess.run([sys.executable, "-m", "runner", *words], capture_output=True, text=True, check=False)


[one] = runner.run(kernel="smooth", size=(5, 7), params={"extra": True}, seed=3, tag="one", **KEYS).itertuples()
print(one.status, one.shape, one.block, one.param_extra, [step["name"] for step in one.steps])
rows = runner.sweep(kernel="smooth", grid=[1, 3], init="normal", timing={"samples": 3, "batch": 2}, **KEYS)
print(list(rows.status), list(rows.grid))
try:
    runner.run(blok=1)
except runner.ConfigError as error:
    print(error)

words = [f"{key}={value}" for key, value in KEYS.items()]
print(command("experiment=both", "tag=saved", *words).returncode)
print(command("-m", "kernel=smooth", "block=2048", "cache=prefer_shared", *words).returncode)
print(command("compare", "saved", "saved", "--results", "store", "--threshold", "3%").stdout.split()[-2:])
print(sorted(set(runner.load("store").status)), callable(runner.tune))

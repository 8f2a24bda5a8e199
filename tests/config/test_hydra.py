"""We drive Hydra's private loader. Its public `compose`, on plain Hydra files, must give the same configs."""

import re

import pytest
import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from runner.config.composer import Composer, flattened
from runner.config.folders import BUILT_IN_CONF, names_in
from runner.config.source import primary_config
from runner.config.syntax.yaml_files import read_yaml
from tests.support import ROOT


def write(path, package, fields):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"# @package {package}\n{yaml.safe_dump(fields, sort_keys=False)}")


@pytest.fixture(scope="module")
def plain_conf(tmp_path_factory):
    """The built-in files as Hydra itself wants them: with headers, and defaults that start from the root."""
    conf = tmp_path_factory.mktemp("conf")
    write(conf / "config.yaml", "_global_", primary_config())
    for path in BUILT_IN_CONF.glob("*/*.yaml"):
        fields = read_yaml(path)
        if path.parent.name == "family":
            fields["family"] = path.stem
        bases = [{"/family": base["family"]} if isinstance(base, dict) else base for base in fields.pop("defaults", [])]
        write(conf / path.parent.name / path.name, "kernel", {"defaults": [*bases, "_self_"], **fields})
    for path in (ROOT / "experiments").glob("*.yaml"):
        write(conf / "experiment" / path.name, "_global_", read_yaml(path))
    return conf


def composed_by_hydra(conf, *overrides):
    with initialize_config_dir(str(conf), version_base="1.3"):
        return OmegaConf.to_container(compose("config", list(overrides)))


@pytest.mark.parametrize("name", sorted(names_in(BUILT_IN_CONF, "kernel")))
def test_a_kernel_composes_as_hydra_would(plain_conf, name):
    overrides = ["++kernel.default.block=96", "++kernel.flags=[-O1]", "~kernel.about"]
    theirs = composed_by_hydra(plain_conf, f"kernel={name}", *overrides)["kernel"]
    assert Composer().kernel(name, [word.lstrip("+") for word in overrides]).fields == theirs
    assert theirs["steps"] and theirs["buffers"] and theirs["default"]["block"] == 96


@pytest.mark.parametrize("name", sorted(names_in(BUILT_IN_CONF, "experiment")))
def test_an_experiment_composes_as_hydra_would(plain_conf, name):
    theirs, ours = composed_by_hydra(plain_conf, f"experiment={name}"), Composer().experiment(name)
    assert (ours.about, ours.sweep) == (theirs.pop("about"), theirs.pop("sweep"))
    assert ours.keys == flattened(theirs) | {"kernel": "sort_8", "experiment": name}


def test_one_file_uses_hydras_private_parts():
    users = [path.name for path in (ROOT / "runner").rglob("*.py") if re.search(r"hydra\._", path.read_text())]
    assert users == ["hydra_private.py"]

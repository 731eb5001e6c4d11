"""The declared dependencies, the choice of Python, and the check that precedes pip."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from beyondtask.training.devices import CUDA_12_6_REQUIREMENTS
from tests.support import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
SPECIFIERS = {item.name: item.specifier for item in map(Requirement, PROJECT["dependencies"])}
RUNTIME_CONSTRAINTS = (CHECKOUT / "envs/constraints.txt").read_text().partition("# For dev")[0]
PINS = dict(re.findall(r"(?m)^(\S+)==(\S+)", RUNTIME_CONSTRAINTS))
PYTHON_VERSION = (CHECKOUT / ".python-version").read_text().strip()
CONDA_DEPENDENCIES = yaml.safe_load((CHECKOUT / "envs/environment.yaml").read_text())[
    "dependencies"
]


@pytest.mark.parametrize("name", SPECIFIERS)
def test_dependency_admits_its_pin_but_no_later_series(name):
    pin = Version(PINS[name])
    assert pin in SPECIFIERS[name]
    assert f"{pin.major}.{pin.minor + 1}.0" not in SPECIFIERS[name]


@pytest.mark.parametrize("name", [name for name in SPECIFIERS if name.startswith("snakemake")])
def test_snakemake_packages_are_pinned_exactly(name):
    assert str(SPECIFIERS[name]) == f"=={PINS[name]}"


@pytest.mark.parametrize("requirement", CUDA_12_6_REQUIREMENTS.split())
def test_dependency_admits_the_version_for_old_gpus(requirement):
    name, version = requirement.split("==")
    assert version in SPECIFIERS[name]


def test_conda_environment_has_the_pins_of_pip():
    assert CONDA_DEPENDENCIES[-1]["pip"] == [f"{name}=={pin}" for name, pin in PINS.items()]


def test_every_file_names_the_same_python():
    assert PROJECT["requires-python"] == f">={PYTHON_VERSION}"
    assert f"python={PYTHON_VERSION}" in CONDA_DEPENDENCIES


def run_make_install(working_commands, failing_commands=()):
    """Return the commands of `make install`, with these fake interpreters on PATH."""
    for name in ("Makefile", ".python-version", "pyproject.toml"):
        shutil.copy(CHECKOUT / name, name)
    shutil.copytree(CHECKOUT / "envs", "envs")
    (bin_directory := Path("bin").absolute()).mkdir()
    (bin_directory / "cat").symlink_to(shutil.which("cat"))
    scripts = {name: f"echo /opt/{name}" for name in working_commands}
    for name, script in (scripts | dict.fromkeys(failing_commands, "exit 127")).items():
        (bin_directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (bin_directory / name).chmod(0o755)
    arguments = [shutil.which("make"), "--dry-run", "install"]
    return subprocess.check_output(arguments, env={"PATH": str(bin_directory)}, text=True)


def test_make_prefers_the_pinned_python():
    commands = run_make_install(["python3", f"python{PYTHON_VERSION}"])
    assert f'"/opt/python{PYTHON_VERSION}" -m venv' in commands


def test_make_falls_back_to_python3():
    assert '"/opt/python3" -m venv' in run_make_install(["python3"])


def test_make_skips_a_pyenv_shim_that_fails():
    assert '"/opt/python3" -m venv' in run_make_install(["python3"], [f"python{PYTHON_VERSION}"])


def check_prerequisites(pinned_version, **environment):
    shutil.copytree(CHECKOUT / "envs", "envs")
    Path(".python-version").write_text(pinned_version)
    arguments = [sys.executable, "envs/check_prerequisites.py"]
    return subprocess.run(arguments, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("minor_offset", "environment", "expected"),
    [
        (1, {}, "or newer"),
        (0, {"CC": "absent-compiler"}, "a C compiler"),
        (-1, {"CC": "true", "CXX": "absent-compiler"}, "a C++ compiler"),
    ],
)
def test_missing_prerequisite_is_named(minor_offset, environment, expected):
    result = check_prerequisites(f"3.{sys.version_info.minor + minor_offset}", **environment)
    assert result.returncode == 1
    assert expected in result.stderr
    assert "Traceback" not in result.stderr


def test_pinned_python_needs_no_cpp_compiler():
    result = check_prerequisites(f"3.{sys.version_info.minor}", CC="true", CXX="absent-compiler")
    assert (result.returncode, result.stderr) == (0, "")

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from beyondtask.cli import main
from tests.support import (
    CHECKOUT,
    beyondtask,
    configuration,
    tinted_photos,
    write_configuration,
    write_files,
)


def test_init_never_overwrites(capsys):
    main(["init", "thesis"])
    assert Path("config.yaml").read_text().endswith((CHECKOUT / "config/thesis.yaml").read_text())
    Path("profiles/slurm/config.yaml").write_text("mine")
    main(["init"])
    assert "name: thesis" in Path("config.yaml").read_text()
    assert Path("profiles/slurm/config.yaml").read_text() == "mine"
    assert "kept your config.yaml" in capsys.readouterr().out


def test_the_version_is_the_packages(capsys):
    main(["--version"])
    assert capsys.readouterr().out == f"beyondtask {version('beyondtask')}\n"


def test_the_configuration_is_the_given_one_else_the_local_one_else_the_demo(capsys):
    def runs(*arguments):
        main(["plan", *arguments])
        return capsys.readouterr().out.partition("-\n")[2].split()[1]

    assert runs("subsets") == "12"
    write_configuration(configuration())
    write_configuration(configuration(train=["scratch"]), "other.yaml")
    assert runs() == "1"
    assert runs("--configfile", "other.yaml", "subsets") == "46"
    assert runs("subsets", "--configfile=other.yaml") == "46"
    with pytest.raises(SystemExit, match="nearest valid choice is 'subsets'"):
        runs("subset")
    with pytest.raises(SystemExit, match="one configuration file"):
        runs("--configfile", "other.yaml", "--configfile", "config.yaml")


def test_a_mistake_stops_a_run_before_any_job_without_a_traceback():
    write_configuration(configuration(epsilom=0.1), "mine.yaml")
    output = beyondtask("run", "--configfile", "mine.yaml", "subsets", status=1)
    assert output.count("unknown key 'epsilom': the nearest valid choice is 'epsilon'") == 1
    assert "Traceback" not in output
    assert not Path("results").exists()


@pytest.mark.slow
def test_a_run_that_fails_ends_with_the_cause():
    source = write_files("photos", tinted_photos() | {"red/broken.png": b""})
    write_configuration(configuration({"kind": "images", "source": source}))
    assert "photos/red/broken.png" in "".join(beyondtask("run", status=1).splitlines()[-8:])


@pytest.mark.slow
def test_with_plain_snakemake_a_configuration_replaces_the_demo():
    write_configuration(configuration(reproduces=["figure27"]), "mine.yaml")
    snakemake = [sys.executable, "-m", "snakemake", "-s", CHECKOUT / "Snakefile"]
    output = subprocess.check_output(
        [*snakemake, "figure27", "-n", "--configfile", "mine.yaml"], text=True
    )
    assert "subsets_tables: subsets/first" in output
    assert "resnet18" not in output


def test_what_cluster_jobs_import_is_light():
    script = "import sys, snakemake.cli; before = set(sys.modules)\n"
    script += "from beyondtask.rules import jobs, shell; print(*sys.modules.keys() - before)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT / "workflow")
    assert {b"numpy", b"pydantic", b"torch", b"beyondtask.project"}.isdisjoint(loaded.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        (["cli"], {b"numpy", b"pydantic", b"snakemake", b"torch"}),
        (
            [
                f"methods.{m}"
                for m in ("separability", "mixup", "fierce", "translations", "fewshot")
            ],
            {b"matplotlib", b"pandas", b"pydantic", b"snakemake"},
        ),
    ],
)
def test_the_command_and_the_library_load_only_what_they_need(modules, absent):
    script = f"import sys, {', '.join(f'beyondtask.{m}' for m in modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT / "workflow")
    assert absent.isdisjoint(loaded.split())

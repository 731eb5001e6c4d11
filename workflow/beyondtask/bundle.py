"""Where the Snakefile, the presets, the profiles and our own runs are."""

from pathlib import Path

REFERENCE = "reference"
PRESETS = {
    "demo": "config.yaml",
    "laptop": "laptop.yaml",
    "thesis": "thesis.yaml",
    REFERENCE: "results/reference.yaml",
}

ONE_FILE = "give one configuration file; it replaces the demo as a whole."
WATCH_SECONDS = 5


def workflow_root() -> Path:
    """The checkout that this code is in, or else the copy of the workflow that the wheel holds."""
    package = Path(__file__).resolve().parent
    in_checkout = package.parent.name == "workflow" and (package.parents[1] / "Snakefile").exists()
    return package.parents[1] if in_checkout else package / "_bundle"


def profile(name: str) -> Path:
    return workflow_root() / "workflow" / "profiles" / name


def preset(name: str) -> Path:
    return workflow_root() / "config" / PRESETS[name]


def reference_archives() -> list[Path]:
    return sorted((workflow_root() / "records").glob("*.zip"))

"""`beyondtask init`: files to edit. It never overwrites one."""

import json
import os
from pathlib import Path

from beyondtask.bundle import preset, profile
from beyondtask.reference.schema import json_schema

SCHEMA = "config.schema.json"


def write_files(name: str) -> None:
    for_editors = f"# yaml-language-server: $schema={SCHEMA}\n"
    texts = {
        Path("config.yaml"): for_editors + preset(name).read_text("utf-8"),
        Path(SCHEMA): json.dumps(json_schema(), indent=1),
        Path("profiles/slurm/config.yaml"): (profile("slurm") / "config.yaml").read_text("utf-8"),
    }
    for target, text in texts.items():
        if os.path.lexists(target):
            print(f"kept your {target}")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text, "utf-8")
            print(f"wrote {target}")

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from beyondtask.store.fingerprints import PACKAGE, code_of, source_digest
from tests.support import write_files

SAMPLE = """
import math
class A:
    x: int = 1
    def f(self, *a, b=None, **c):
        match a:
            case [1, *rest]: return f"{b!r:>{self.x}} a" "b{c}" f"{math.pi:.2f}{b=}{{}}é"
        return [u"u", b"b", 1.0, 1, True, None, ..., 2j, lambda: 0]
"""

PRINT_DIGESTS = """
from pathlib import Path
from beyondtask.store.fingerprints import PACKAGE, code_of, source_digest
paths = [Path("mine.py"), *sorted(PACKAGE.rglob("*.py"))]
print([source_digest(path.read_bytes()) for path in paths], code_of("mine:B"))
"""


def test_comments_docstrings_and_layout_do_not_count():
    plain = "def f(a, b):\n    return [a, 'b']\n"
    dressed = '"""Doc."""\n\ndef f(\n  a,  # one\n  b,\n):\n  """Doc."""\n  return ([a, "b",])'
    assert source_digest(plain) == source_digest(dressed)


def test_every_change_of_meaning_counts():
    sources = ["1", "1.0", "True", "'1'", "b'1'", "None", "0", "''", "[]", "()", "-1", "f(1)"]
    sources += ["f'{a}'", "f'{a!r}'", "f'{a:2}'", "f'{a} '", "a[1:]", "a[:1]", "{**a}", "{a: a}"]
    assert len({source_digest(f"x = {source}") for source in sources}) == len(sources)


def test_the_digest_of_a_sample_is_pinned():
    assert source_digest(SAMPLE) == "1e7d2a6dc085127d"


def find_interpreters():
    """Return every working Python from 3.12 on that PATH has, by its version."""
    directories = map(Path, os.get_exec_path())
    interpreters = {}
    for path in (path for directory in directories for path in directory.glob("python3*")):
        if re.fullmatch(r"python3(\.\d+)?", path.name):
            result = subprocess.run([path, "-V"], capture_output=True, text=True)
            version = re.match(r"Python 3\.(\d+)", result.stdout)
            if version and int(version[1]) >= 12:
                interpreters.setdefault(f"3.{version[1]}", path)
    return interpreters


def test_every_python_on_path_gives_the_same_digests(tmp_path):
    def get_digests(python):
        environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
        return subprocess.check_output([python, "-B", "-c", PRINT_DIGESTS], env=environment)

    interpreters = find_interpreters()
    interpreters.pop(f"3.{sys.version_info.minor}", None)
    if not interpreters:
        pytest.skip("needs a second version of Python on PATH")
    (tmp_path / "mine.py").write_text(SAMPLE + "from os import path, sep\nB = A, math, path\n")
    expected = get_digests(sys.executable)
    assert len(expected.split()) > 100
    assert {version: get_digests(path) for version, path in interpreters.items()} == dict.fromkeys(
        interpreters, expected
    )


@pytest.mark.parametrize(
    ("value", "is_hashed"), [(None, False), ([], False), (0, False), (False, False), (1, True)]
)
def test_field_of_a_future_python_counts_only_when_it_is_set(monkeypatch, value, is_hashed):
    tree, expected = ast.parse("import math"), source_digest("import math")
    [statement] = tree.body
    statement._fields, statement.future_field = (*statement._fields, "future_field"), value
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", lambda source: tree)
        actual = source_digest("import math")
    assert (actual != expected) == is_hashed


def test_fields_that_are_zero_keep_their_released_digest():
    source = "from a import b\nx.y: int = [c for c in d]\nmatch e:\n case False: pass"
    assert source_digest(source) == "de3851d2adf7b5d7"


def test_imports_are_followed_but_not_into_settings_or_planning(tmp_path):
    files = {
        "job.py": "import os, pkg.a\nfrom pkg.sub import b, settings\ndef f():\n from .c import x",
        "sub/b.py": "from ..a import y\nfrom pkg.pipeline.storage import z",
        **dict.fromkeys(["a.py", "c.py", "unused.py", "sub/settings.py", "store/records.py"], ""),
    }
    write_files("pkg", {name: text.encode() for name, text in files.items()})
    found = code_of("pkg.job", package=tmp_path / "pkg")
    assert list(found) == ["pkg.a", "pkg.c", "pkg.job", "pkg.sub.b"]


def test_no_code_hides_from_the_fingerprint_in_an_init():
    for path in {*PACKAGE.glob("*/**/__init__.py")} - {
        PACKAGE / "cli/__init__.py"
    }:  # no job imports it
        assert len(ast.parse(path.read_bytes()).body) == 1, path


def test_training_does_not_depend_on_what_comes_after_it():
    jobs = (f"beyondtask.studies.subsets.{job}" for job in ("screen", "finetune", "scratch"))
    later = ("report", "figure", "table", "methods.order", "methods.separation")
    assert [name for name in code_of(*jobs) if any(word in name for word in later)] == []

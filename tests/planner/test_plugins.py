"""Users' own code: how it is named, fingerprinted and refused."""

import json
import sys
from pathlib import Path

import pytest

from beyondtask.errors import InputError
from beyondtask.models.named import body_of
from beyondtask.own_code import plugins
from beyondtask.project import Project
from beyondtask.store.accepted import accept
from beyondtask.store.fingerprints import code_of
from beyondtask.training.own_code import check_process
from beyondtask.training.own_code.check import _checks
from tests.own_code import MINE
from tests.support import project, run_jobs

NAMES = ("mine:Penalty", "mine:small", "mine:spread")


def digests():
    return {name: code_of(name)[name] for name in NAMES}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("0.01 * noise", "0.02 * noise", ["mine:Penalty"]),
        ("FLOOR = 0.0", "FLOOR = 1.0", ["mine:Penalty"]),
        ("features.square()", "features.abs()", ["mine:Penalty"]),
        ("width, 3)", "width, 5)", ["mine:small"]),
        ("cross_entropy, relu", "cross_entropy, gelu as relu, softmax", ["mine:small"]),
        ("FLOOR = 0.0", "FLOOR = 0.0  # a remark\n\n\ndef unused(): ...", []),
        ("print(Penalty, small)", "print(1)", []),
        ("FLOOR = 0.0", "FLOOR = 0.0\ntorch.set_flush_denormal(True)", list(NAMES)),
        ("def rows", "@length\ndef rows", list(NAMES)),
    ],
)
def test_an_edit_reaches_only_the_definitions_that_rest_on_it(mine, old, new, changed):
    mine(MINE)
    before = digests()
    assert old in MINE
    mine(MINE.replace(old, new))
    assert [name for name, now in digests().items() if now != before[name]] == changed


def test_a_file_has_one_fingerprint_however_an_editor_saved_it(mine):
    mine(MINE)
    before = digests()
    mine(b"\xef\xbb\xbf" + MINE.replace("\n", "\r\n").replace("    ", "\t").encode())
    assert digests() == before
    assert plugins.load("mine:small")(1)[1] == 16


@pytest.mark.parametrize("installed", [False, True])
def test_imports_are_followed_through_the_working_folder_or_the_package(mine, installed):
    root = "site/" if installed else ""
    Path("site").mkdir()
    sys.path.append(str(Path("site").absolute()))
    mine("from .losses import loss, other\n", f"{root}minepack/__init__.py")
    mine("SCALE = 1\n", f"{root}minepack/constants.py")
    losses = "def loss():\n from . import constants\n from beyondtask.methods.mixup import X\n"
    mine(losses + "def other(): return 1\n", f"{root}minepack/losses.py")
    before = code_of("minepack:loss")
    assert "beyondtask.methods.mixup" in before
    mine(losses + "def other(): return 2\n", f"{root}minepack/losses.py")
    assert code_of("minepack:loss") == before
    mine("SCALE = 2\n", f"{root}minepack/constants.py")
    assert code_of("minepack:loss") != before


def planned(text="criterion: mine:Penalty", more="model: mine:small", **options):
    Path("config.yaml").write_text(
        "name: tiny\ncompute: {device: cpu, threads: 1}\n"
        "datasets: {d: {kind: digits, train_per_class: 8, test_per_class: 4}}\n"
        f"mixup: {{a: {{kind: classification, dataset: d, seeds: 1, recipe: {{epochs: 1}},\n"
        f"  {more}, methods: {{plain: none, ours: {{{text}}}}}}}}}\n"
    )
    return Project(Path("config.yaml"), **options)


def test_options_arrive_with_the_types_that_were_typed(mine):
    mine(MINE)
    typed = "{a: 1e-3, b: 3, c: false, d: l2, e: '3', f: [1, 2.0], g: {h: True}, i: null, j: 'no'}"
    [task, _] = planned(f"criterion: mine:Penalty, options: {typed}").runs("all")
    expected = {"a": 0.001, "b": 3, "c": False, "d": "l2", "e": "3", "f": [1, 2.0]}
    expected |= {"g": {"h": True}, "i": None, "j": "no"}
    assert json.dumps(task.settings["criterion"]["options"]) == json.dumps(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("criterion: mine:Penalty, options: {a: no}", "no is unclear"),
        ("criterion: mine:Penalty, options: {a: 010}", "010 is unclear"),
        ("criterion: mine:Penalty, options: {a: 1e999}", "1e999 is unclear"),
        ("criterion: mine:Penalty, weight: 2", "Put its own under `options`"),
        ("criterion: mine:Penalty, options: {a: l1}, sweep: {a: 2}", "`a` is not one"),
        ("criterion: mine.py:Penalty", "write mine:Penalty"),
        ("criterion: mine.Penalty", "Your own is written `module:name`"),
        ("criterion: fierce, options: {a: 1}", "does not take `options`"),
        ("criterion: fierce, sweep: {anchors: 1}", "sweep.anchors: expected greater than"),
        ("criterion: fierce, mix: knn, k: 3", "is not a kind of `fierce`"),
        ("mix: threshold", "needs `epsilon`"),
        ("mix: exponential, alpha: [auto, 1]", "whose sweep is `locality`"),
    ],
)
def test_a_mistake_in_a_method_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        planned(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Penalty", "class Penality", "no `Penalty`: the nearest valid choice is 'Penality'"),
        ("class Penalty(nn.Module)", "class Penalty", "not a subclass of nn.Module"),
        ("y, generator)", "y)", r"(?s)four arguments.*A criterion is written like this"),
        ("model, strength=0.1", "model, strength", "missing a required argument: 'strength'"),
        ("width), 4 * width", "width)", r"(?s)gives a Net, not a body.*def small"),
        ("Conv2d(channels, ", "LazyConv2d(", r"lazy layers.*write Conv2d\(1, 4, kernel_size"),
        ("4 * width", "4.0 * width", "gives a Net and a float, not a body and a whole number"),
        ("4 * width", "width", r"4 features, but for 3 samples gives the shape \(3, 16\)"),
    ],
)
def test_a_wrong_name_or_signature_is_refused_with_the_contract(mine, old, new, message):
    mine(MINE.replace(old, new))
    with pytest.raises(InputError, match=message):
        for check in _checks(planned().runs("all")[0]):
            check_process.check(**check)


def test_the_number_of_features_may_come_from_numpy(mine):
    mine("import numpy\n" + MINE.replace("4 * width", "numpy.prod([4, width])"))
    _, dim = body_of({"module": "mine:small", "options": {}}, 1, on_rows=False)
    assert (type(dim), dim) == (int, 16)


@pytest.mark.slow
def test_all_that_is_wrong_is_said_at_once_and_what_passed_is_not_tried_again(mine, monkeypatch):
    mine(MINE.replace("Conv2d(channels", "Conv2d(3") + "print('hello')")
    with pytest.raises(InputError) as refusal:
        planned("criterion: nowhere:Penalty").check_own_code(["all"])
    assert "there is no nowhere.py" in str(refusal.value)
    assert "fails for 1 channel(s) of 8 pixel(s) a side at line 32 of" in str(refusal.value)
    assert "hello" not in str(refusal.value)
    mine(MINE)
    planned().check_own_code(["all"])
    monkeypatch.setattr("subprocess.run", None)
    planned().check_own_code(["all"])


def test_a_timm_name_is_checked_and_a_tag_does_not_pass_for_weights():
    [check] = _checks(planned("mix: complete", "model: resnt18").runs("all")[0])
    with pytest.raises(InputError, match="nearest valid choice is 'resnet18'"):
        check_process.check(**check)
    [note] = planned("mix: complete", "model: resnet50.a1_in1k").notes()
    assert "the weights of resnet50.a1_in1k are not loaded" in note


def test_a_file_that_is_not_python_or_that_a_library_would_hide_is_refused(mine):
    mine("def small(:\n")
    with pytest.raises(InputError, match=r"mine.py is not valid Python.*line 1"):
        planned().jobs("all")
    mine(MINE, "random.py")
    with pytest.raises(InputError, match="Give your file another name"):
        plugins.load("random:Penalty")


@pytest.mark.parametrize(
    ("loss", "message"),
    [("loss.item()", "gives a float"), ("features", "the shape"), ("loss.detach()", "no gradient")],
)
def test_a_loss_that_is_not_one_is_refused_at_its_first_step(mine, loss, message):
    mine(MINE.replace("return loss + self", f"return {loss}  # "))
    with pytest.raises(InputError, match=message):
        run_jobs(planned().jobs("mixup"))


def test_a_lazy_layer_in_a_loss_is_refused_here_as_it_would_fail_on_a_gpu(mine):
    mine(MINE.replace("self.centre =", "self.projection = nn.LazyLinear(2); self.centre ="))
    with pytest.raises(InputError, match=r"mine:Penalty has lazy layers.*in_features"):
        run_jobs(planned().jobs("mixup"))


def test_an_edit_can_be_accepted_and_a_laptop_needs_no_code(mine):
    def missing(**options):
        found = planned(**options)
        return [task.name for task in found.planner.missing(found.runs("all"))]

    mine(MINE)
    run_jobs(planned().jobs("mixup"))
    mine(MINE.replace("FLOOR = 0.0", "FLOOR = 0"))
    assert missing() == ["classify-digits-mine:small-mine:Penalty"]
    accept(["mine:Penalty"])
    assert missing() == []
    with pytest.raises(InputError, match="nearest valid choice is 'mine:Penalty'"):
        accept(["mine:Penlty"])
    Path("mine.py").unlink()
    mine("", "other.py")
    assert missing(records_only=True) == []


def test_a_queued_job_refuses_code_that_was_edited_meanwhile(mine):
    mine(MINE)
    jobs = project(scores="mine:spread").jobs("subsets")
    mine(MINE.replace("sign * features", "-features"))
    with pytest.raises(InputError, match="mine:spread has changed since this job was planned"):
        run_jobs(jobs)

"""What the figures plot, and that all of their text can be read."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

from beyondtask.analysis.summary import summarise
from beyondtask.drawing import legible, marks
from beyondtask.drawing.legible import shortened
from beyondtask.drawing.saving import finish
from beyondtask.drawing.settings import Style
from beyondtask.drawing.style import METHOD_COLOURS, panels, styled
from beyondtask.errors import InputError
from beyondtask.project import Project
from tests.analysis.test_summary import seeds_of
from tests.drawing.support import faults_of, texts_of
from tests.released.record import ONE_SPLIT, every_job
from tests.released.test_same_results import unpack
from tests.support import DIGITS, project, run_jobs

LOOKS = {"a": marks.Look("#0072B2"), "b": marks.Look("#D55E00")}


def summary_of(count):
    """Two methods at three epochs, where seed s of method b has the value 10 + epoch + s."""
    values = np.arange(count)
    parts = [
        seeds_of(a=epoch + values, b=10 + epoch + values).assign(epoch=epoch) for epoch in (1, 2, 3)
    ]
    table = summarise(pd.concat(parts, ignore_index=True), ["method", "epoch"], "error")
    return table.assign(name=table["method"])


@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_line_has_its_means_and_then_its_seeds_or_its_band(count):
    with styled():
        _, [axes] = panels(1, "")
        marks.lines(axes, table := summary_of(count), "epoch", "error", LOOKS)
    found = {tuple(line.get_ydata()) for line in axes.lines if len(line.get_ydata())}
    starts = {(count - 1) / 2, *(range(3) if count == 3 else ())}
    assert found == {tuple(base + start + np.arange(1, 4)) for base in (0, 10) for start in starts}
    bands = [band.get_paths()[0].vertices[:, 1] for band in axes.collections]
    assert len(bands) == 2 * (count == 9)
    for band, (_, rows) in zip(bands, table.groupby("name"), strict=False):
        assert np.unique(band) == pytest.approx(np.unique(rows[["low", "high"]]))


@pytest.mark.parametrize("count", [3, 9])
def test_a_dot_has_its_mean_and_then_its_seeds_or_its_interval(count):
    table = summary_of(count).query("epoch == 1").assign(planned=[count, 20])
    with styled():
        [axes] = marks.dot_rows("", [(table, "error", "error")], LOOKS).axes
    *seeds, first, second = (line.get_xydata().tolist() for line in axes.lines[1:])
    assert first + second == [[table["error"].iloc[row], row] for row in (0, 1)]
    if count == 3:
        assert [x for [[x, _]] in seeds] == [1, 2, 3, 11, 12, 13]
    else:
        ends = np.concatenate([one.get_segments() for one in axes.collections])[..., 0]
        assert ends == pytest.approx(table[["low", "high"]].to_numpy())
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "a",
        f"b ({count} of 20 runs)",
    ]


def test_a_method_keeps_its_colour_whatever_it_is_compared_with():
    table = pd.DataFrame(
        {"method": ["mine", "F", "F2"], "criterion": ["other", "fierce", "fierce"]}
    )
    colours = [
        look.color
        for look in marks.looks_of(table.assign(name=table["method"]), "criterion").values()
    ]
    assert (colours[1], len(set(colours))) == (METHOD_COLOURS["fierce"], 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("style", "target"),
    [
        ({}, "mixup"),
        ({"width": 5.5, "font": "STIXGeneral", "font_size": 9, "titles": False}, "all"),
    ],
)
def test_every_kind_of_figure_fits_its_style_with_no_text_clipped_or_covered(style, target, drawn):
    unpack()
    # AdaMixup's run has since been corrected, so one method is drawn without any.
    planned, wanted = (
        Project(every_job(), {"style": style} | ONE_SPLIT, records_only=True),
        Style(**style),
    )
    for one in planned.experiments_of(target):
        drawn.clear()
        run_jobs(planned.jobs(one.target), skip=())
        assert drawn
        for name, figure in drawn.items():
            assert figure.get_figwidth() <= wanted.width + 1e-9 or name.startswith("hasse"), name
            title = figure.get_suptitle()
            assert ("Incomplete: 1 missing of 7 runs" in title) == (one.target == "mixup/resnet")
            assert bool(title.partition("Incomplete")[0]) == wanted.titles
            fonts = (get_font(findfont(text.get_fontproperties())) for text in figure.texts)
            assert {font.family_name for font in fonts} == {wanted.font}
            assert (
                not any(" of " in text and text.endswith("runs)") for text, _ in texts_of(figure))
                or one.name == "resnet"
            )


@pytest.mark.slow
def test_a_style_draws_again_and_an_unknown_font_is_named():
    def planned(**style):
        return project(
            DIGITS, {"subsets": None, "translations": {"a": {"kind": "fourier"}}, "style": style}
        )

    run_jobs(planned().jobs("translations"), skip=())
    assert [job.spec.rule for job in planned(width=4).jobs("translations")] == ["figures"]
    with pytest.raises(InputError, match=r"'STIX Genral' is not installed.*'STIXGeneral'"):
        run_jobs(planned(font="STIX Genral").jobs("translations"), skip=())


@pytest.mark.filterwarnings(
    "error::UserWarning"
)  # such as that of a missing glyph, or of a collapsed layout
def test_long_and_foreign_names_stay_inside_a_figure():
    names = ["m" * 200 + ", α = 0.1", "猫と犬", "\U000f0000", "_hidden"]
    table = summarise(seeds_of(**dict.fromkeys(names, (1, 2))), ["method"], "error").assign(
        name=names
    )
    with styled():
        figure = marks.dot_rows(
            "A title", [(table, "error", "error")], looks := marks.looks_of(table, "method")
        )
        for name in names:
            marks.add_key(figure.axes[0], name, looks[name])
        assert not faults_of(finish(figure))
    _, first, _, third, last = (
        text.get_text() for text in figure.legends[0].findobj(Text) if text.get_text()
    )
    assert (len(first) <= legible.LONGEST_IN_A_LEGEND, first[-7:]) == (True, "α = 0.1")
    assert (third, last.strip()) == ("[U+F0000]", "_hidden")


def test_the_check_of_text_finds_what_is_clipped_and_what_is_covered():
    with styled():
        figure, _ = panels(1, "")
        for x, text in ((0.98, "clipped"), (0.5, "one"), (0.51, "other")):
            figure.text(x, 0.6, text)
        assert faults_of(figure) == ["clipped", ("one", "other")]


def test_long_names_that_differ_at_the_end_stay_apart():
    names = [f"Black-capped chickadee, first winter plumage, {sex}" for sex in ("male", "female")]
    assert list(map(shortened, names)) == [
        "Black-capped c… plumage, male",
        "Black-capped c…lumage, female",
    ]

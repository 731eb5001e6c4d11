"""The report of a small real run, in a headless browser."""

import contextlib
import shutil
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from sklearn.datasets import load_digits

from tests.support import TINY_SCRATCH, encoded, project, run_jobs, table, write_files

NAMES = ["<img src=x onerror=alert(1)>", "<!--<script>", '=A1&"é"', "{{ 7*7 }}", "50% $x_1", "NA"]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    digits = load_digits(n_class=len(NAMES))
    files = {
        f"{NAMES[label]}/{number}.png": encoded(Image.fromarray((15 * image).astype("uint8")))
        for number, (image, label) in enumerate(
            zip(digits.images[:360], digits.target, strict=False)
        )
    }
    with contextlib.chdir(tmp_path_factory.mktemp("lab")):
        dataset = {"kind": "images", "source": write_files("photos", files), "size": 8}
        backbones = [{"model": "none", "name": "</script><b>raw"}]
        sweep = {"train": "scratch", "train_sizes": 3, "sample": 4, "scratch": TINY_SCRATCH}
        first = {"dataset": "data", "backbones": backbones, "sizes": [2, 3], "splits": 2}
        sections = {"first": first | sweep | {"reproduces": "table11"}, "second": first}
        run_jobs(project(dataset, {"subsets": sections}).jobs("all"), skip=(), report=True)
        return Path.cwd()


@pytest.fixture
def page(folder, browser):
    """A copy on its own, which must look for nothing but its own folder, and raise no error."""
    alone = Path(shutil.copy(folder / "results/tiny/report.html", ".")).absolute()
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request", lambda r: r.url.startswith(("data:", alone.as_uri())) or faults.append(r.url)
    )
    page.goto(alone.as_uri())
    yield page
    page.close()
    expected = ("report/beside.png", "ERR_FILE_NOT_FOUND")
    assert [fault for fault in faults if not str(fault).endswith(expected)] == []


def test_the_explorer_agrees_with_the_screening_and_shows_names_as_text(page, folder):
    names = sorted(NAMES)
    assert [text.strip() for text in page.locator("#classes label").all_text_contents()] == names
    assert page.locator("#screening option").all_text_contents() == [
        f"{n}: </script><b>raw" for n in ("first", "second")
    ]
    screening = table("screening", folder)
    assert screening["separability"].nunique() > 3
    heads = table("order", folder).query("scope == 'all'").fillna("")
    separates = {
        head.removeprefix("'"): set(filter(None, pairs.removeprefix("'").split("||")))
        for head, pairs in zip(heads["head"], heads["separates"], strict=True)
    }
    choose = "(boxes, on) => boxes.forEach((box, n) => box.checked === on[n] || box.click())"
    for row in screening.itertuples():
        chosen = row.classes.removeprefix("'").split("|")
        page.locator("#classes input").evaluate_all(choose, [name in chosen for name in names])
        assert page.locator("#separability, #rank").all_text_contents() == [
            str(row.separability),
            str(row.rank),
        ]
        titles = page.locator("#pairs .supported").evaluate_all("cells => cells.map(c => c.title)")
        expected = set().union(
            *(v for head, v in separates.items() if set(head.split("|")) <= set(chosen))
        )
        assert {
            title.removesuffix(": separated").replace(" and ", "|") for title in titles
        } == expected
    page.locator("#classes input").first.check()
    assert "Subsets of 4 were not screened" in page.locator("#score").inner_text()


def test_smaller_runs_are_under_a_banner_and_nothing_that_rests_on_them_holds_or_fails(
    page, folder
):
    claims = pd.read_csv(folder / "results/tiny/claims.csv")
    assert "not at the thesis's scale" in page.locator(".banner").first.inner_text()
    assert set(claims.query("runs > 0")["scale"]) == {"stand-in"}
    assert claims.query("runs > 0")["outcome"].isna().all()
    assert "Of those, 0 rest on runs" in page.locator("#outcomes").inner_text()


def test_a_warning_stands_above_the_verdicts_only_if_a_claim_rests_on_its_experiment(page):
    def warned(place):
        notes = page.locator(f"{place} .banner", has_text="WARNING").all_inner_texts()
        return [note.partition(":")[0] for note in notes]

    assert (warned("header"), warned("#subsets")) == (["subsets/first"], ["subsets/second"])


def shown(page):
    return page.locator("#claims tbody tr:visible")


def test_claims_can_be_searched_and_name_their_data(page, folder):
    claims = pd.read_csv(folder / "results/tiny/claims.csv")
    for words, count in {
        **dict.fromkeys(["table 2", "table2"], 24),
        **{"Table 1": 0, "(%) under": 12},
        "Table 2 CIFAR": claims.query(
            "source == 'Table 2' and claim.str.contains('CIFAR')"
        ).claim.nunique(),
        "contradicted": claims.query(
            "verdict == 'contradicted' and scale == 'thesis'"
        ).claim.nunique(),
        "chapter 4": claims.query("chapter == '4'").claim.nunique(),
    }.items():
        page.get_by_label("Search").fill(words)
        assert shown(page).count() == count, words
    page.get_by_role("button", name="Clear").click()
    assert 0 < shown(page).count() < 100
    page.get_by_label("Show all").check()
    assert shown(page).count() == claims["claim"].nunique()
    page.get_by_label("Search").fill("Table 11")
    page.get_by_label("Scale").select_option("only smaller runs")
    expected = claims.query("source == 'Table 11' and runs > 0")
    assert shown(page).count() == len(expected) > 0
    assert set(expected["data"]) == {"data"}
    assert all("on data (images), a stand-in" in text for text in shown(page).all_inner_texts())
    assert "ours on" in (folder / "results/tiny/report/table11.tex").read_text()


def test_a_claim_leads_to_its_table_its_runs_and_its_figure_which_enlarges(page, folder):
    page.get_by_label("Search").fill("Table 11")
    row = shown(page).first
    row.get_by_text("table", exact=True).click()
    expect(page.locator("details:target th").nth(5)).to_have_text("pearson")
    pearson = page.locator("details:target td").nth(5).inner_text().replace("−", "-")
    expected = table("correlation_sweep", folder).query("epsilon == 0.05")["pearson"].iloc[0]
    assert float(pearson or "nan") == pytest.approx(expected, abs=1e-3, nan_ok=True)
    assert "4 of 4 trainings" in row.inner_text()
    row.get_by_text("5 runs").click()
    page.locator("details:target li").first.wait_for()
    assert page.locator("details:target li").count() == 5  # the screening, and four subsets
    row.get_by_text("figure", exact=True).click()
    small = page.locator("figure:target img")
    assert "Subsets screened, and trained from scratch" in small.get_attribute("alt")
    page.set_viewport_size({"width": 800, "height": 700})
    large = page.locator("dialog img")
    for leave in (page.go_back, lambda: page.keyboard.press("Escape")):
        small.click()
        assert large.bounding_box()["width"] > 1.5 * small.bounding_box()["width"]
        leave()
        expect(large).to_have_count(0)
        expect(small).to_be_in_viewport()


def test_every_link_to_a_file_works_from_a_renamed_copy_of_the_folder(page, folder):
    copy = Path(shutil.copytree(folder / "results/tiny", "elsewhere/renamed"))
    hrefs = "all => all.map(a => a.getAttribute('href'))"
    links = page.locator("a:not([href^='#'])").evaluate_all(hrefs)
    assert {Path(link).suffix for link in links} == {".csv", ".tex", ".pdf"}
    assert [link for link in links if ".." in link or not (copy / unquote(link)).is_file()] == []
    anchors = set(page.locator("a[href^='#']").evaluate_all(hrefs))
    assert [anchor for anchor in anchors if page.locator(anchor).count() != 1] == []

    unfold = "all => all.forEach(one => one.open = true)"
    page.locator("details").evaluate_all(unfold)
    expect(page.locator("a:not([href^='#']):visible")).to_have_count(0)  # since it is alone
    whole = page.context.browser.new_page()
    whole.goto((copy / "report.html").absolute().as_uri())
    whole.locator("details").evaluate_all(unfold)
    expect(whole.locator("a:not([href^='#']):visible")).to_have_count(len(links))
    assert "`" not in whole.locator("main").inner_text()


def test_the_readers_picks_folds_and_place_survive_a_switch_and_going_back(page):
    def state():
        ticks = page.locator("#classes input").evaluate_all("all => all.map(box => box.checked)")
        folds = page.locator("details").evaluate_all("all => all.map(fold => fold.open)")
        score, menu = page.locator("#score").inner_text(), page.locator("#screening").input_value()
        return ticks, score, menu, folds, shown(page).count()

    page.get_by_label("Search").fill("Table 11")
    page.locator("#subsets summary").first.click()
    for number, box in enumerate(page.locator("#classes input").all()):
        box.set_checked(number in (1, 3, 5))
    page.locator("#screening").select_option(index=1)
    before, place = state(), page.evaluate("scrollY")
    assert before[0] == [False, True] * 3
    assert place > 1000
    page.goto("data:text/plain,a file")
    page.go_back()
    page.wait_for_function("place => Math.abs(scrollY - place) <= 2", arg=place)
    assert state() == before


def test_going_back_from_a_link_within_the_page_returns_to_that_link(page):
    page.keyboard.press("Tab"), page.keyboard.press("Enter")
    expect(page.get_by_label("Search")).to_be_focused()
    page.keyboard.type("Table 11")
    link = page.locator("#subsets").get_by_text("Its claims")
    link.scroll_into_view_if_needed()
    link.click()
    page.wait_for_function("() => Math.abs(claims.getBoundingClientRect().top) < 2")
    page.go_back()
    expect(link).to_be_in_viewport()
    expect(link).to_be_focused()
    expect(page.get_by_label("Search")).to_have_value("Table 11")


def test_the_page_opens_with_what_held_and_what_failed(page, folder):
    claims = pd.read_csv(folder / "results/tiny/claims.csv")
    assert page.locator("main > :first-child h3").count() == 3
    for outcome in ("held", "failed"):
        own, box = claims[claims["outcome"] == outcome], page.locator(f"#outcomes .{outcome}")
        assert int(box.locator("h3 small").inner_text()) == own["claim"].nunique() > 0
        box.get_by_role("link").click()
        assert shown(page).count() == len(own)
    assert "Lemma 1" in page.locator("#outcomes .failed").inner_text()


def test_every_figure_loads_with_a_caption_and_nothing_overflows(page, folder):
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    load = "all => Promise.all(all.map(i => (i.loading = 'eager', i.decode().then(() => i.alt))))"
    captions = page.locator("img").evaluate_all(load)
    assert len(captions) > 0
    assert len(captions) == len(list(folder.glob("results/tiny/figures/*/*/*.png")))
    assert all(captions)
    for width in (360, 740, 1000, 1130):  # a phone, and just past where the layout may change
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width

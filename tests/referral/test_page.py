"""The page in headless Chromium, opened from disk and worked with the mouse."""

import csv
import io
import json
import re
import shutil

import numpy as np
import pytest

from glaucoma_fusion import DataSource, Predictor, triage
from glaucoma_fusion.anatomy.measurements import rim_profile
from glaucoma_fusion.data.sources import load_inputs

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--no-sandbox", "--disable-background-networking"])


@pytest.fixture
def page(browser, triaged):
    """A script error, an alert, a missing file or a request to a network fails the test."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
    page.on("dialog", lambda each: (each.type == "beforeunload" or faults.append(each.message), each.accept()))
    page.goto((triaged / "index.html").as_uri())
    yield page
    context.close()
    assert not faults


def names(page):
    return page.locator("tbody a").all_inner_texts()


def open_patient(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("h1")).to_have_text(name)


def cdr(page, side):
    return float(page.locator(f"[data-side={side}] b.cdr").inner_text())


def drag_cup_upwards(page, within, share):
    """By the top handle, for `share` of the disc's height."""
    height = page.locator(f"{within} g.disc polygon").bounding_box()["height"]
    handle = page.locator(f"{within} g.cup circle").nth(6).bounding_box()
    x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
    page.mouse.move(x, y)
    place = page.locator(f"{within} .editable").bounding_box()
    page.mouse.down()
    page.mouse.move(x, y - share * height, steps=3)
    page.mouse.up()
    assert page.locator(f"{within} .editable").bounding_box() == place, "the picture moved under the pointer"


def save(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save corrections").click()
    download.value.save_as(path)
    return path


def test_the_list_sorts_filters_and_shows_markup_as_text(page, triaged, rows_by):
    rows = rows_by(triaged / "patients.csv", "patient")
    assert names(page) == list(rows)
    page.get_by_role("button", name="Patient", exact=True).click()
    assert names(page)[1:] == ["cupped", "g_left.png", "healthy"]
    page.get_by_role("searchbox").fill("1.50")
    assert names(page) == ["cupped"]
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Ungradable 1").click()
    (markup,) = names(page)
    open_patient(page, markup)
    expect(page.locator(".facts")).to_contain_text("</script><img")
    expect(page.locator("[data-side=left] .finding")).to_contain_text("File not found")


def test_a_dragged_outline_and_an_overruling_come_back_through_the_saved_file(page, clinic, quick_run, gfuse, tmp_path):
    open_patient(page, "healthy")
    before = cdr(page, "right")
    drag_cup_upwards(page, "[data-side=right]", 0.2)
    corrected = cdr(page, "right")
    assert corrected == pytest.approx(before + 0.2, abs=0.04)
    asymmetry = abs(corrected - cdr(page, "left"))
    expect(page.locator(".asymmetry b")).to_have_text(f"{asymmetry:.2f}")
    page.get_by_role("button", name="Refer", exact=True).dblclick()
    page.get_by_label("Your reason").fill("notch <above>")
    page.reload()
    assert cdr(page, "right") == corrected
    first = save(page, tmp_path / "first.json")

    (measured,) = csv.DictReader(io.StringIO(gfuse("measure", first).stdout))
    assert float(measured["cdr_vertical"]) == pytest.approx(corrected, abs=0.00501)
    result = triage(DataSource(clinic, corrections=first), tmp_path / "again", quick_run)
    row = next(row for row in result.patients if row["patient"] == "healthy")
    assert (row["decision"], row["cdr_right"], row["asymmetry"]) == ("refer", corrected, pytest.approx(asymmetry))
    assert "notch <above>" in row["reason"]

    page.goto(result.page.as_uri())
    open_patient(page, "cupped")
    drag_cup_upwards(page, "[data-side=left]", -0.2)
    earlier, later = (json.loads(path.read_text()) for path in (first, save(page, tmp_path / "second.json")))
    assert [each["image"] for each in later["outlines"]] == ["a.png", "e.png"]
    assert (later["outlines"][:1], later["decisions"]) == (earlier["outlines"], earlier["decisions"])


def test_the_enlarged_disc_can_be_corrected_undone_and_placed_anew(page, tmp_path):
    open_patient(page, "healthy")
    before = cdr(page, "right")
    page.get_by_role("button", name="Correct", exact=True).first.click()
    drag_cup_upwards(page, "dialog", 0.15)
    assert float(page.locator("dialog .cdr b").inner_text()) == pytest.approx(before + 0.15, abs=0.04)
    page.get_by_role("button", name="Undo").click()
    assert float(page.locator("dialog .cdr b").inner_text()) == before
    page.get_by_role("button", name="Whole photograph", exact=True).click()
    page.locator("dialog .picture").click()
    page.get_by_role("button", name="Done").click()
    (entry,) = json.loads(save(page, tmp_path / "placed.json").read_text())["outlines"]
    assert np.mean(entry["disc"], axis=0) == pytest.approx((1440 / 2, 1200 / 2), abs=3)


def test_a_saved_file_can_be_opened_in_another_browser(page, tmp_path):
    open_patient(page, "cupped")
    page.get_by_role("button", name="No referral", exact=True).click()
    file = save(page, tmp_path / "saved.json")
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.locator(".verdict .badge")).to_have_text("Refer")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator(".verdict .badge")).to_have_text("No referral")


def test_the_pages_rim_is_the_one_that_the_reference_is_measured_with(page, clinic, quick_run):
    """For a left eye, so that the mirroring counts."""
    (sample,) = (each for each in load_inputs(clinic) if each.image == "e.png")
    anatomy = Predictor(quick_run).preprocess(sample).anatomy
    outlines = {"disc": anatomy.disc_outline.tolist(), "cup": anatomy.cup_outline.tolist()}
    widths, as_reference = page.evaluate(
        "([outlines, rim]) => (DATA.reference.rim_percentiles[5] = rim, [rimWidths(outlines), healthyRim(5, 'left')])",
        [outlines, rim_profile(anatomy).tolist()],
    )
    assert widths == pytest.approx(as_reference, abs=1e-4)
    assert page.evaluate("[hourOf(0), hourOf(9), hoursText([1, 6, 11, 12])]") == [3, 12, "6, 11 to 1"]


def test_each_patient_prints_on_one_sheet(page):
    page.get_by_role("link", name="Pages of the listed patients").click()
    expect(page.locator(".sheet")).to_have_count(4)
    expect(page.locator(".visits")).to_contain_text("CDR up by")
    assert not re.search(r"\bstage\b|isnt|undefined|null|NaN", page.locator("main").inner_text(), re.IGNORECASE)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 4


def test_a_long_list_loads_only_what_is_in_view(page, triaged, tmp_path):
    shutil.copytree(triaged, tmp_path / "long")
    index = tmp_path / "long" / "index.html"
    repeat = 'DATA.patients = Array.from({length: 5000}, (_, id) => ({...DATA.patients[0], id, name: "P" + id}));'
    index.write_text(index.read_text("utf-8").replace(".textContent);", f".textContent);{repeat}", 1), "utf-8")
    page.goto(index.as_uri())
    at_first = len(names(page))
    assert at_first < 200
    page.mouse.wheel(0, 100_000)
    expect(page.locator("tbody tr").nth(at_first)).to_be_attached()
    page.get_by_role("searchbox").fill("p4999")
    assert names(page) == ["P4999"]

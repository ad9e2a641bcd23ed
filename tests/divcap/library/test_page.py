"""`divcap serve CATALOG`, in a browser."""

import shutil

import pytest
import requests

from divcap import Library
from divcap.cli.main import main
from tests.support.browser import PHONE, expect, lowest_contrast, open_browser, open_page, scrolls_sideways
from tests.support.catalogs import write_take

pytest.importorskip("uvicorn")


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def address(tones):
    from divcap.cli.serving.library import serving_library

    with serving_library(Library(tones.catalog)) as address:
        yield address


def item(page, name):
    return page.get_by_role("listitem").filter(has=page.get_by_label(f"Caption of {name}", exact=True))


def caption(page, name):
    return item(page, name).get_by_role("textbox")


def correct(page, name, text):
    caption(page, name).fill(text)
    caption(page, name).press("Enter")


def test_search_then_similar_then_back(tones, address, browser, sentence_model):
    for take in range(4, 10):
        write_take(tones.sounds / f"a{take}.wav", "a", take)
    tones.update()
    with open_page(browser, address) as page:
        expect(page.locator("#size")).to_have_text("22 files.")
        page.get_by_role("button", name="Show more").click()
        expect(page.get_by_role("listitem")).to_have_count(22)
        expect(page.get_by_role("button", name="Show more")).to_be_hidden()

        page.get_by_label("Describe the sound").fill("the sea")
        page.keyboard.press("Enter")
        expect(page.locator(".caption").first).to_have_value("water flows")
        page.get_by_label("Similar to d0.wav").click()
        expect(page.locator("#heading")).to_have_text("Sounds like d0.wav")
        assert sorted(page.locator(".name").all_inner_texts()[:3]) == ["d1.wav", "d2.wav", "d3.wav"]
        page.go_back()
        expect(page.locator("#heading")).to_have_text("Best matches for “the sea”")


def test_results_are_audible_in_any_format_and_a_lost_file_says_so(tones, address, browser):
    write_take(tones.sounds / "a4 #1&.wav", "a", 4, seconds=1)
    write_take(tones.sounds / "a5.aiff", "a", 5, seconds=1)
    tones.update()
    loudest = """async () => {
        const bytes = await (await fetch(document.querySelector("audio").src)).arrayBuffer();
        const sound = await new OfflineAudioContext(1, 1, 8000).decodeAudioData(bytes);
        return Math.max(...sound.getChannelData(0));
    }"""
    with open_page(browser, address) as page:
        for name in ("a4 #1&.wav", "a5.aiff"):
            page.get_by_label(f"Play {name}").click()
            expect(page.locator("#playing")).to_have_text(name)
            expect(page.locator("audio")).not_to_have_js_property("currentTime", 0)
            assert page.evaluate(loudest) == pytest.approx(0.5, abs=0.05)
        (tones.sounds / "a0.wav").unlink()
        page.get_by_label("Play a0.wav").click()
        expect(item(page, "a0.wav")).to_contain_text("no longer where it was")


def test_a_correction_spreads_and_is_undone(tones, address, browser, sentence_model):
    before = tones.rows()
    markup = "<img src=x onerror=alert(1)> a fridge"
    with open_page(browser, address) as page:
        caption(page, "a0.wav").fill("half typed")
        correct(page, "c1.wav", markup)
        expect(item(page, "c1.wav")).to_contain_text("Saved. That changed the caption of 3 similar files.")
        expect(caption(page, "c0.wav")).to_have_value(markup)
        expect(item(page, "c0.wav")).to_contain_text("from your caption of c1.wav")
        expect(caption(page, "a0.wav")).to_have_value("half typed")
        assert tones.column("caption")["c3.wav"] == markup

        caption(page, "a0.wav").press("Escape")
        page.get_by_label("Undo your caption of c1.wav").click()
        expect(caption(page, "c1.wav")).to_have_value("a printer runs")
        expect(caption(page, "c0.wav")).to_have_value("a printer runs")
    assert tones.rows() == before


def test_an_edit_made_meanwhile_in_a_spreadsheet_is_not_overwritten(tones, address, browser, sentence_model):
    with open_page(browser, address) as page:
        expect(caption(page, "c1.wav")).to_have_value("a printer runs")
        tones.edit("c1.wav", caption="a kettle")
        tones.save([row | {"notes": "mine"} for row in tones.rows()])
        correct(page, "c1.wav", "a fridge")
        expect(item(page, "c1.wav")).to_contain_text("changed meanwhile to “a kettle”")
        expect(caption(page, "c1.wav")).to_have_value("a fridge")
        assert tones.column("caption")["c1.wav"] == "a kettle"

        caption(page, "c1.wav").press("Enter")  # Now the user has seen it.
        expect(item(page, "c1.wav")).to_contain_text("Saved.")
    assert tones.column("caption")["c1.wav"] == "a fridge"
    assert set(tones.column("notes").values()) == {"mine"}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_on_a_phone(tones, address, browser, scheme):
    write_take(tones.sounds / f"{'long' * 40}.wav", "a", 4)
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    with open_page(browser, address, PHONE, color_scheme=scheme) as page:
        expect(page.get_by_role("listitem")).to_have_count(17)
        assert not scrolls_sideways(page)
        assert lowest_contrast(page)[0] >= 4.5


def test_only_the_catalogs_own_files_are_served(tones, address, tmp_path):
    outside = shutil.copy(tones.sounds / "a0.wav", tmp_path / "outside.wav")
    write_take(tones.sounds / "unlisted.wav", "a", 9)
    typed = dict.fromkeys(tones.rows()[0], "") | {"file_name": "../outside.wav"}
    tones.save([*tones.rows(), typed])
    assert requests.get(f"{address}sound?name=b0.wav").content == (tones.sounds / "b0.wav").read_bytes()
    for name in ("../outside.wav", str(outside), "unlisted.wav", "../library.csv", ""):
        assert requests.get(f"{address}sound", {"name": name}).status_code == 400
        assert requests.get(f"{address}results", {"like": name}).status_code == 400


def test_bad_requests_change_nothing(tones, address):
    before = tones.catalog.read_bytes()
    good = {"file_name": "a0.wav", "caption": "Rex", "shown": ""}
    elsewhere = {"Origin": "http://localhost:1"}
    assert requests.post(f"{address}correction", json=good, headers=elsewhere).status_code == 403
    for bad in ([], good | {"caption": None}, good | {"caption": "\0"}, good | {"file_name": "x.wav"}):
        assert requests.post(f"{address}correction", json=bad).status_code == 400
    assert requests.get(f"{address}results?n=0").status_code == 400
    assert tones.catalog.read_bytes() == before


def test_the_command_names_a_bad_catalog_and_refuses_a_model(tones, capsys):
    assert main(["serve", str(tones.sounds / "absent.csv")]) == 1
    assert "absent.csv: cannot read" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["serve", str(tones.catalog), "--model", "mine"])

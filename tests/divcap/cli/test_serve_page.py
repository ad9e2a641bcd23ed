"""`divcap serve`'s page, used in a browser."""

import re
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from divcap.audio.reading import read_sound
from divcap.captioner import Captioner
from divcap.cli.main import main
from divcap.cli.serving import serving
from divcap.models.caption_model import CaptionModel
from divcap.models.storage import open_model
from divcap.text.subtitles import subtitle
from tests.support.browser import PHONE, expect, lowest_contrast, open_browser, open_page, scrolls_sideways
from tests.support.sounds import ffmpeg, needs_ffmpeg, noise, tone, write_sound

CASES = Path(__file__).parents[2] / "cases"

pytest.importorskip("uvicorn")


class Watched(Captioner):
    """Notes what it is asked, and can be held after a long recording's first window."""

    def __init__(self, model):
        super().__init__(model)
        self.passes, self.go, self.ended = [], threading.Event(), threading.Event()
        self.go.set()

    def caption(self, source, **options):
        self.asked = options
        return super().caption(source, **options)

    def caption_windows(self, path, **options):
        self.passes.append(windows := [])
        try:
            for window in super().caption_windows(path, **options):
                if windows:
                    self.go.wait()
                windows.append(options)
                yield window
        finally:
            self.ended.set()


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def captioner(audio_model):
    return Watched(open_model(audio_model))


@pytest.fixture(scope="module")
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="module")
def address(captioner, temporary):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(temporary))
        with serving(captioner, 0, "runs/mine/model") as address:
            patch.undo()
            yield address


@pytest.fixture
def page(browser, address, captioner, caplog):
    captioner.passes.clear()
    captioner.ended.clear()
    with open_page(browser, address) as page:
        page.locator("main").wait_for()
        yield page
    captioner.go.set()
    assert caplog.get_records("call") == []  # Such as a traceback in the terminal.


@pytest.fixture
def short(tmp_path):
    return write_sound(tmp_path / "short.wav", noise(1))


@pytest.fixture
def long(tmp_path):
    return write_sound(tmp_path / "long.wav", noise(62, 8000), 8000)


@contextmanager
def page_for(browser, captioner, **options):
    with serving(captioner, 0) as address, open_page(browser, address, **options) as page:
        page.locator("main").wait_for()
        yield page


def choose(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files(path)


def drop(page, target, *paths):
    """As from the desktop, so that the browser would open the file if the page let it."""
    box, session = page.locator(target).bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send(
            "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 20, "y": box["y"] + 9, "data": data}
        )


def shown(page):
    expect(page.get_by_role("status")).to_contain_text("Done")
    return page.locator("#captions li span").all_inner_texts()


def played_seconds(page):
    page.wait_for_function("() => Number.isFinite(document.querySelector('audio').duration)")
    return page.locator("audio").evaluate("async audio => { await audio.play(); return audio.duration }")


def heard_pitch(page):
    """In hertz, of what comes out of the player. If that stays silent, the wait for it fails."""
    page.evaluate("""() => {
        if (window.analyser) return;
        const context = new AudioContext();
        window.analyser = new AnalyserNode(context, { fftSize: 4096, smoothingTimeConstant: 0 });
        context.createMediaElementSource(document.querySelector("audio")).connect(analyser);
        analyser.connect(context.destination);
    }""")
    audible = """() => {
        const decibels = new Float32Array(analyser.frequencyBinCount);
        analyser.getFloatFrequencyData(decibels);
        const loudest = Math.max(...decibels);
        return loudest > -30 && decibels.indexOf(loudest) * analyser.context.sampleRate / analyser.fftSize;
    }"""
    return pytest.approx(page.wait_for_function(audible, polling=20).json_value(), abs=30)


def player(page, attribute):
    return page.locator("audio").evaluate("(audio, name) => audio[name]", attribute)


@pytest.fixture
def three_tones(tmp_path):
    """Tones of 400, 800 and 1,200 Hz that last a second, from 2, 8 and 14 seconds."""
    parts = []
    for hertz in (400, 800, 1200):
        parts += [np.zeros(32_000), tone(1, hertz=hertz), np.zeros(48_000)]
    return write_sound(tmp_path / "tones.wav", np.concatenate(parts))


def encode(path, codec, samples, rate=48_000):
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, layout="mono", bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def test_removing_a_long_file_stops_its_work_and_deletes_it(page, captioner, temporary, tmp_path, short):
    captioner.go.clear()
    choose(page, write_sound(tmp_path / "12 minutes.wav", np.tile(noise(1, 8000), 720), 8000))
    expect(page.locator("#captions ol")).to_have_count(1)
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Captioning…")

    stored = max(temporary.rglob("*.wav"), key=lambda path: path.stat().st_size)
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.get_by_role("button", name="Remove the file").click()
    assert not stored.parent.exists()
    assert page.locator("#captions li").count() == 0 and page.get_by_role("progressbar").is_hidden()
    choose(page, short)
    captioner.go.set()
    assert shown(page) == captioner.caption(short)
    assert captioner.ended.wait(60) and len(captioner.passes[0]) <= 2


def test_one_drag_of_the_slider_captions_once(page, captioner, long):
    choose(page, long)
    assert len(shown(page)) == 10
    assert page.locator("#captions h3").all_inner_texts() == ["▶ 0:00–0:30", "▶ 0:30–1:02"]
    page.clock.install()
    box = page.get_by_role("slider").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, middle := box["y"] + box["height"] / 2)
    page.mouse.down()
    for share in (0.6, 0.8, 1.1):
        page.mouse.move(box["x"] + share * box["width"], middle)
        page.clock.run_for(1000)
    page.mouse.up()
    expected = Captioner.caption_windows(captioner, long, sigma=4)
    assert shown(page) == [caption for window in expected for caption in window.captions]
    assert [windows[0]["sigma"] for windows in captioner.passes] == [2, 4]

    page.get_by_role("button", name="Play 0:30–1:02").click()
    assert page.locator("audio").evaluate("audio => audio.currentTime") >= 30


def test_a_file_dropped_on_the_player_replaces_the_first_and_is_named(page, captioner, short, tmp_path):
    drop(page, "h1", short)
    first = shown(page)
    drop(page, "audio", second := write_sound(tmp_path / "<b>second.wav", tone(2)))
    expect(page.locator("#file-name")).to_have_text(second.name)
    assert shown(page) == captioner.caption(second) != first
    assert played_seconds(page) == pytest.approx(2, abs=0.1)
    assert len(page.context.pages) == 1

    drop(page, "h1", short, second)
    expect(page.locator("#error")).to_contain_text("one file at a time")
    drop(page, "h1", tmp_path)
    expect(page.locator("#error")).to_contain_text("For a folder")


def test_a_file_may_be_dropped_as_soon_as_it_enters(page):
    """A browser allows the drop only if the page cancelled the last drag event."""
    assert page.locator("h1").evaluate("""heading => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["sound"], "a.wav"));
        const event = new DragEvent("dragenter", { dataTransfer, bubbles: true, cancelable: true });
        heading.dispatchEvent(event);
        return event.defaultPrevented;
    }""")


def test_a_file_that_is_replaced_before_the_server_answers_is_deleted(page, temporary, tmp_path, short):
    # The first upload arrives, and its answer never does.
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (...request) => {
            window.fetch = real;
            await real(...request);
            window.arrived = true;
            await new Promise(() => {});
        };
    }""")
    choose(page, write_sound(tmp_path / "first.aiff", noise(1)))
    page.wait_for_function("() => window.arrived")
    (stored,) = temporary.rglob("*.aiff")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        choose(page, short)
    assert shown(page) and not stored.exists()


def test_a_sound_under_a_second_shows_its_length(page, tmp_path):
    for seconds, span in {0.4: "0:00.0–0:00.4", 0.03: "0:00.00–0:00.03"}.items():
        choose(page, write_sound(tmp_path / f"{seconds}.wav", noise(seconds)))
        expect(page.locator("#captions h3")).to_have_text(f"▶ {span}")


def test_the_one_slider_always_means_what_it_shows(page, captioner, short):
    def check(dial, name, value):
        captions = shown(page)
        assert captioner.asked == {"n": 5, "seed": 0, dial: value, "track": 1}
        assert captions == captioner.caption(short, **{dial: value})
        expect(page.get_by_role("slider")).to_have_accessible_name(name)
        assert float(page.locator("#dial-value").inner_text()) == value

    choose(page, short)
    check("sigma", "Nudge (σ)", 2)
    expect(page.get_by_role("slider")).to_have_accessible_description(re.compile("another listener"))
    page.get_by_role("slider").fill("0.5")
    check("sigma", "Nudge (σ)", 0.5)
    page.get_by_label("Select from many drafts").check()
    check("diversity", "Diversity", 0.5)
    page.get_by_role("slider").fill("1")
    check("diversity", "Diversity", 1)
    page.get_by_role("button", name="Reset").click()
    check("sigma", "Nudge (σ)", 2)


def test_an_empty_number_box_is_explained(page, captioner, short):
    choose(page, short)
    shown(page)
    for text in ("", "0", "2.5"):
        page.get_by_label("How many").fill(text)
        expect(page.locator("#error")).to_have_text("“How many” needs a whole number from 1 to 20.")
        assert page.locator("#captions li").count() == 0
    page.get_by_label("How many").fill("2")
    page.get_by_label("Seed").fill("7")
    assert shown(page) == captioner.caption(short, n=2, seed=7) and page.locator("#error").is_hidden()


def test_videos_and_forms_that_browsers_lack_are_captioned_and_played(page, captioner, tmp_path):
    for suffix, codec in {"mp4": "aac", "webm": "libopus", "aiff": "pcm_s16be", "wma": "wmav2"}.items():
        choose(page, path := encode(tmp_path / f"tone.{suffix}", codec, tone(1, 48_000)))
        expect(page.locator("#file-name")).to_have_text(path.name)
        assert shown(page) == captioner.caption(path)
        assert played_seconds(page) == pytest.approx(1, abs=0.15)
    assert page.locator("#player-note").inner_text() == "This plays a mono copy."


@needs_ffmpeg
@pytest.mark.parametrize(("name", "codec"), [("film.mp4", "ac3"), ("film.mov", "alac")])
def test_a_videos_sound_is_audible_whatever_its_codec(page, tmp_path, name, codec):
    sound = write_sound(tmp_path / "tone.wav", tone(4, 48_000), 48_000)
    picture = ["-f", "lavfi", "-i", "color=size=32x32:duration=4", "-c:v", "libx264"]
    ffmpeg("-i", sound, *picture, "-c:a", codec, tmp_path / name)
    choose(page, tmp_path / name)
    page.get_by_role("button", name="Play 0:00–0:04").click()
    assert heard_pitch(page) == 440


@needs_ffmpeg
def test_the_track_that_is_chosen_is_captioned_and_played(page, captioner, tmp_path):
    described, programme = (
        write_sound(tmp_path / f"{hertz}.wav", tone(4, hertz=hertz)) for hertz in (400, 800)
    )
    film = tmp_path / "film.mkv"
    flags = ["-disposition:a:0", "default+visual_impaired"]
    ffmpeg("-i", described, "-i", programme, "-map", 0, "-map", 1, "-c:a", "flac", *flags, film)
    choose(page, film)
    assert shown(page) == captioner.caption(programme)
    page.get_by_label("Which of its 2 sound tracks").select_option(label="Track 1 (audio description)")
    assert shown(page) == captioner.caption(described) != captioner.caption(programme)
    page.get_by_role("button", name="Play 0:00–0:04").click()
    assert heard_pitch(page) == 400 and page.locator("#error").is_hidden()
    choose(page, programme)
    expect(page.locator("#track")).to_be_hidden()


def test_cues_are_listed_with_their_times_and_played_by_a_click_or_a_key(page, three_tones):
    choose(page, three_tones)
    shown(page)
    times = page.locator("#cues .time").all_inner_texts()
    assert times == ["▶ 0:02.0–0:03.0", "▶ 0:08.0–0:09.0", "▶ 0:14.0–0:15.0"]

    def assert_plays(hertz, end):
        assert heard_pitch(page) == hertz
        expect(page.get_by_role("button", pressed=True)).to_have_count(0)
        assert player(page, "paused") and end <= player(page, "currentTime") < end + 2

    page.locator("#cues button").first.click()
    assert_plays(400, end=3)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert_plays(800, end=9)
    page.get_by_title(re.compile("^0:14.0–0:15.0")).click()
    assert_plays(1200, end=15)


def test_old_cues_and_errors_go_with_their_cause(page, three_tones, short, tmp_path):
    choose(page, three_tones)
    shown(page)
    page.get_by_label("How many").fill("")
    assert page.locator("#heard").is_hidden() and page.locator("#error").is_visible()
    page.get_by_label("How many").fill("1")
    shown(page)
    assert page.locator("#cues li").count() == 3 and page.locator("#error").is_hidden()

    page.evaluate("""() => {
        const refuseOnce = (owner, name) => owner[name] = async () => {
            delete owner[name];
            throw new Error("not allowed");
        };
        refuseOnce(navigator.clipboard, "writeText");
        refuseOnce(navigator.mediaDevices, "getUserMedia");
    }""")
    for button, error in {"Copy all": "refused to copy", "Record": "microphone cannot be used"}.items():
        page.get_by_role("button", name=button).click()
        expect(page.locator("#error")).to_contain_text(error)
        page.get_by_role("button", name=button).click()
        expect(page.locator("#error")).to_be_hidden()

    choose(page, CASES / "one-bad-packet" / "clip.mp4")
    shown(page)
    expect(page.locator("#error")).to_have_text(
        "clip.mp4: skipped a damaged packet at 0:05, and read the rest"
    )
    choose(page, write_sound(tmp_path / "silence.wav", np.zeros(16_000)))
    expect(page.get_by_text("No event was heard")).to_be_visible()
    assert page.locator("#cues li").count() == 0 and page.locator("#error").is_hidden()


def test_no_window_hides_in_a_scroll_box(page, tmp_path):
    choose(page, write_sound(tmp_path / "long.wav", noise(150, 4000), 4000))
    expect(page.locator("#captions ol")).to_have_count(5)
    scrolling = """all => all.filter(each => each.scrollHeight > each.clientHeight + 1
        && getComputedStyle(each).overflowY !== "visible").map(each => each.id)"""
    assert page.locator("main *").evaluate_all(scrolling) == []


def test_recording_pauses_the_player(page, long):
    choose(page, long)
    page.get_by_role("button", name="Play 0:00–0:30").click()
    assert not player(page, "paused")
    page.get_by_role("button", name="Record").click()
    expect(page.get_by_role("button", name="Stop recording")).to_be_visible()
    assert player(page, "paused")


def test_a_damaged_file_is_named_as_text(page, tmp_path):
    (damaged := tmp_path / "<b>.wav").write_text("not a sound")
    choose(page, damaged)
    expect(page.locator("#error")).to_have_text(re.compile("^<b>.wav: [^/]+$"))
    expect(page.locator("#player-note")).to_have_text("This file cannot be played.")
    assert page.locator("audio").is_hidden() and page.get_by_role("progressbar").is_hidden()


def test_a_recording_is_captioned_and_played(page, captioner, temporary):
    page.get_by_role("button", name="Record").click()
    page.get_by_role("button", name=re.compile(r"Stop recording \(0:(?!00)")).click()
    captions = shown(page)
    recording = max(temporary.rglob("*.webm"), key=lambda path: path.stat().st_mtime)
    assert captions == captioner.caption(recording) and played_seconds(page) > 0


def test_captions_are_numbered_and_copied_by_keyboard(page, captioner, short):
    choose(page, short)
    captions = shown(page)
    assert (
        page.locator("#captions li").first.evaluate("item => getComputedStyle(item).listStyleType")
        == "decimal"
    )
    copied = []
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") in ("Copy", "Copy all"):
            page.keyboard.press("Enter")
            copied.append(page.evaluate("navigator.clipboard.readText()"))
        if len(copied) > len(captions):
            break
    assert copied == ["\n  ".join([short.name, *captions]) + "\n", *captions]


@pytest.mark.parametrize("sound", ["short", "long"])
def test_what_is_saved_is_what_the_command_writes(page, audio_model, sound, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choose(page, path := request.getfixturevalue(sound))
    for label, suffix in {"text": "txt", "CSV": "csv", "SRT": "srt", "WebVTT": "vtt"}.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Save {label}").press("Enter")
        name = download.value.suggested_filename
        assert name == f"{sound}.{suffix}"
        assert main(["caption", path.name, "--model", str(audio_model), "-o", name]) == 0
        assert Path(download.value.path()).read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_the_page_fits_and_no_text_is_faint(browser, address, tmp_path, scheme):
    with open_page(browser, address, PHONE, color_scheme=scheme) as page:
        choose(page, write_sound(tmp_path / f"{'long' * 30}.wav", noise(1)))
        shown(page)
        assert page.locator("#model-name").inner_text() == "runs/mine/model"
        assert not scrolls_sideways(page)
        assert page.locator("#captions li").first.bounding_box()["y"] < PHONE["height"]
        assert lowest_contrast(page)[0] >= 4.5
        top = page.locator("form").evaluate("form => form.offsetTop")
        page.get_by_label("Seed").fill("")
        assert page.locator("form").evaluate("form => form.offsetTop") == top
        assert lowest_contrast(page)[0] >= 4.5


def test_a_tags_model_gets_a_text_box_and_says_what_it_knows(browser, tags_model):
    model = open_model(tags_model)
    model.decoding, model.training_facts = (
        model.decoding.changed({"method": "select", "diversity": 0.63}),
        {"data": "<i>"},
    )
    with page_for(browser, captioner := Captioner(model)) as page:
        assert page.locator("dd").all_text_contents() == ["dog, rain, roof", "<i>"]
        assert page.get_by_role("slider", name="Diversity").input_value() == "0.63"
        assert page.get_by_role("radio").count() == page.get_by_role("combobox").count() == 0
        page.get_by_role("textbox", name="Tags").fill("dog, rain, cat,")
        assert shown(page) == captioner.caption(["dog", "rain", "cat"])
        expect(page.locator("#error")).to_have_text("The model does not know 'cat'.")
        assert page.get_by_role("link").all_inner_texts() == ["Save text", "Save CSV"]


def test_a_model_of_frames_takes_an_npy_file(browser, audio_model, tmp_path, short):
    known = open_model(audio_model)
    parts = {**known.architecture, "encoder": {"name": "precomputed", "width": 6}}
    captioner = Captioner(CaptionModel(known.vocabulary, known.frequencies, **parts))
    np.save(frames := tmp_path / "frames.npy", np.random.default_rng(0).normal(size=(9, 6)))
    with page_for(browser, captioner) as page:
        choose(page, frames)
        assert shown(page) == [caption for caption in captioner.caption(frames) if caption]
        assert page.locator("audio").is_hidden() and page.get_by_role("button", name="Record").count() == 0
        choose(page, short)
        expect(page.locator("#error")).to_contain_text("short.wav: this model reads precomputed frames")


def test_the_built_in_model_is_named_offers_its_styles_and_shows_what_it_heard_when(
    browser, real_data, tmp_path, monkeypatch
):
    monkeypatch.setenv("DIVCAP_MIRROR", str(real_data / "yamnet"))
    monkeypatch.setenv("DIVCAP_CACHE", str(tmp_path / "cache"))
    captioner, barking = Captioner.load(), read_sound(real_data / "esc10/audio/1-30226-A.ogg")
    samples = np.concatenate([np.zeros(5 * barking.rate), barking.samples[: 5 * barking.rate]])
    sound = write_sound(tmp_path / "late dog.wav", samples, barking.rate)
    with page_for(browser, captioner) as page:
        assert page.locator("#model-name").inner_text() == "the built-in model"
        about = page.locator("#model").inner_text()
        assert "AudioCaps and Clotho" in about and captioner.facts["terms"] in about
        assert not re.search("encoder|reward|likelihood|stand in", about)
        page.get_by_text("Training record").click()
        assert captioner.facts["data"] in page.locator("dd").all_inner_texts()
        assert page.get_by_role("option").all_inner_texts() == list(captioner.styles)
        choose(page, sound)
        assert shown(page) == captioner.caption(sound)
        percent = int(100 * captioner.caption(sound).confidence + 0.5)  # JavaScript rounds a half up.
        assert f"{percent}% sure" in page.locator("#captions").inner_text()
        cue = page.get_by_role("button", name=re.compile(r"^Play 0:0[5-9].*, \[dog.*\] \d+% sure")).first
        bar, row = (page.locator(part).first.bounding_box() for part in (".bar", ".bars"))
        assert 0.5 <= (bar["x"] - row["x"] + 1) / row["width"] < 1
        rows = set(page.locator("#rows > span").all_inner_texts())
        assert rows == {subtitle(event.captions[0]) for event in captioner.caption_events(sound, n=1)}
        page.get_by_label("Style").select_option("clotho")
        assert shown(page) == captioner.caption(sound, style="clotho") != captioner.caption(sound)
        assert cue.is_visible()
        page.get_by_role("button", name="Remove the file").click()
        assert page.locator("#heard").is_hidden()
        page.set_viewport_size(PHONE)
        assert page.locator("dd").evaluate_all("all => all.every(dd => dd.scrollHeight <= dd.clientHeight)")


def test_a_server_that_has_stopped_is_said_to_have(browser, captioner, short):
    with ExitStack() as pages:
        with serving(captioner, 0) as address:
            page = pages.enter_context(open_page(browser, address))
            page.locator("main").wait_for()
        choose(page, short)
        expect(page.locator("#error")).to_contain_text("The server does not answer")

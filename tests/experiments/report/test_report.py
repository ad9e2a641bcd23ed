import base64
import io
import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile

from datamodules.clips import Clip
from divcap.cli.main import main
from divcap.errors import DivcapError
from divcap.metrics import score_shuffled
from divcap.metrics.display import COLUMNS, format_score
from experiments.records import Role
from experiments.report import write_report
from experiments.report.figures import curve_panels, trade_offs
from experiments.report.layout import TableLayout
from experiments.report.media import embed_recording, spectrogram_figure
from experiments.report.page import report_parts
from experiments.report.sections import read_sections
from experiments.report.sweep_plot import find_sweep_plot
from experiments.runs import open_run
from tests.support.browser import PHONE, lowest_contrast, open_browser, open_page, scrolls_sideways

MARKUP = '<img src=x onerror="alert(1)"> {{ 7 * 7 }} $^$'
V1 = Path(__file__).parents[2] / "samples" / "v1"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def tiny_report(tiny_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "report.html"
    assert main(["report", str(tiny_run), "--out", str(out)]) == 0
    return out.as_uri()


@pytest.fixture
def sweep(add_run, tmp_path):
    """Two weights of a reward by two seeds, and a trial that has not finished."""
    noise = {"method": "noise", "sigma": 2.0}
    for seed, home in enumerate(["sweep", "sweep/variants/seed1"]):
        scores = {"seed": seed, "mbleu_4": 0.5, "vocab_size": 90}
        add_run(f"{home}/mle", cider_d_mean=0.4, parent=home, **scores)
        for weight in (1, 2):
            trial, gan = f"{home}/trials/weight{weight}", {"reward_weights": {"word_count": weight}}
            add_run(
                trial, gan=gan, parent=home, decoding=noise, cider_d_mean=weight / 10 + seed / 50, **scores
            )
            add_run(
                f"{trial}/control",
                role=Role.CONTROL,
                parent=trial,
                decoding=noise,
                cider_d_mean=0.3,
                **scores,
            )
    (tmp_path / "sweep/trials/weight3/gan").mkdir(parents=True)
    return tmp_path / "sweep"


def report(tmp_path, *folders):
    write_report(folders, tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def tables_of(*folders):
    return [table for _, table in report_parts(read_sections(folders), TableLayout())]


def table(page, kind="scores"):
    rows = [row.locator("th, td").all_inner_texts() for row in page.locator(f".{kind} tr").all()]
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def test_systems_have_their_true_names_and_a_control(browser, tiny_run, tiny_report):
    run = open_run(tiny_run)
    with open_page(browser, tiny_report) as page:
        assert "synthetic" in page.locator("h2").inner_text()
        assert "synthesised" in page.locator(".note").first.inner_text()
        headings, *rows = table(page)
        noise = "noise σ=2, no repeats"
        names = ["MLE beams", f"MLE {noise} (control)", f"C-GAN, λ=1 {noise}", "References"]
        assert [row[0] for row in rows] == names
        references = [clip.captions for clip in run.test_clips()]
        keys = {heading: key for key, (heading, _) in COLUMNS.items()}
        for row, each in zip(rows, [run.baseline, run.control, run], strict=False):
            shown = dict(zip(headings[1:], row[1:], strict=True))
            shuffled = score_shuffled(list(each.predictions.values()), references).scores["cider_d_mean"]
            assert shown.pop("Shuffled") == f"{shuffled:.4f}"
            stored = each.scores_and_gain
            assert shown == {name: format_score(keys[name], stored.get(keys[name])) for name in shown}
        page.get_by_text("What the names and scores mean").click()
        assert page.get_by_text("A conditional GAN").is_visible()


def test_no_heading_is_a_raw_key_and_no_text_is_faint(browser, tiny_report):
    with open_page(browser, tiny_report) as page:
        headings = page.locator("thead th, figcaption").all_inner_texts()
        assert {"Mean CIDEr-D", "Total reward", "Discriminator's accuracy"} <= set(headings)
        assert not re.search("[_/]", "".join(headings))
        assert lowest_contrast(page)[0] >= 4.5


def test_an_example_shows_every_systems_captions_and_plays(browser, tiny_run, tiny_report):
    run = open_run(tiny_run)
    clips = {clip.file_name: clip for clip in run.test_clips()}
    with open_page(browser, tiny_report) as page:
        assert page.locator(".plots img").count() == 2
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        shown = page.locator(".examples")
        assert shown.locator("audio").count() == shown.get_by_alt_text("spectrogram").count() == len(clips)
        example = page.locator("article").last
        name = example.locator("h4").first.inner_text()
        shown = [column.locator("li").all_text_contents() for column in example.locator("ol").all()]
        predicted = [each.predictions[name] for each in (run.baseline, run.control, run)]
        assert shown == [list(clips[name].captions), *predicted]
        seconds = example.locator("audio").evaluate(
            "async audio => { await audio.play(); return audio.duration }"
        )
        assert seconds == pytest.approx(soundfile.info(clips[name].source).duration, abs=0.15)


def test_on_a_phone_each_plot_has_the_whole_width_and_row_names_stay(browser, tiny_report):
    with open_page(browser, tiny_report, PHONE) as page:
        widths = [image.bounding_box()["width"] for image in page.locator(".curves img").all()]
        assert len(widths) == 9 and min(widths) > 340
        name, last = page.locator("tbody th").first, page.locator(".scores thead th").last
        before = name.bounding_box()["x"]
        assert last.bounding_box()["x"] > PHONE["width"]
        page.locator(".scroll").first.evaluate("region => region.scrollLeft = region.scrollWidth")
        assert name.bounding_box()["x"] == pytest.approx(before, abs=1)
        assert before + name.bounding_box()["width"] < last.bounding_box()["x"] < PHONE["width"]
        page.get_by_text("What the names and scores mean").click()
        assert not scrolls_sideways(page)


def test_a_sweep_has_a_row_for_each_system_with_its_deviation(browser, sweep, capsys):
    assert main(["report", str(sweep)]) == 0
    printed = capsys.readouterr()
    assert str(sweep / "report.html") in printed.out
    assert printed.err == f"divcap: {sweep / 'trials/weight3'}: left out, because it has not finished\n"
    one, two = (f"C-GAN, λ=1, word_count={weight} noise σ=2" for weight in (1, 2))
    with open_page(browser, (sweep / "report.html").as_uri()) as page:
        assert [row[:3] for row in table(page)[1:]] == [
            ["MLE beams", "2", "0.4000 ± 0.0000"],
            ["MLE noise σ=2 (control)", "2", "0.3000 ± 0.0000"],
            [one, "2", "0.1100 ± 0.0141"],
            [two, "2", "0.2100 ± 0.0141"],
        ]
        assert page.locator(".curves figcaption").all_inner_texts() == ["Word count reward"] * 2
        assert page.get_by_text("Differences from “C-GAN, λ=1, word_count=1; noise σ=2”").is_visible()
        assert table(page, "compared")[-1][:4] == [
            two,
            "2",
            "+0.1000 ± 0.0000 higher",
            "+0.0000 ± 0.0000 within noise",
        ]


@pytest.mark.parametrize(("kind", "start"), [(None, b"%PDF"), ("svg", b"<?xml")])
def test_plots_are_saved_as_files(sweep, tmp_path, kind, start):
    folder, choice = tmp_path / "plots", ["--plot-format", kind] if kind else []
    assert main(["report", str(sweep), "--plots", str(folder), *choice]) == 0
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    assert [path.stem for path in files] == [
        "mbleu_4",
        "reward-word_count",
        "reward-word_count",
        "vocab_size",
    ]
    assert files[0].parent == folder and files[1].parent.parent == folder / "training"
    assert {path.suffix for path in files} == {f".{kind or 'pdf'}"}
    assert all(path.read_bytes().startswith(start) and b"/Type3" not in path.read_bytes() for path in files)


@pytest.mark.parametrize("name", ["index.html", "mbleu_4.svg"])
def test_a_users_page_or_figure_is_replaced_only_by_force(add_run, tmp_path, capsys, name):
    run, mine = add_run("mle", cider_d_mean=0.1, mbleu_4=0.5), tmp_path / name
    command = [
        "report",
        str(run),
        f"--out={tmp_path / 'index.html'}",
        f"--plots={tmp_path}",
        "--plot-format=svg",
    ]
    mine.write_text("mine")
    assert (main(command), mine.read_text()) == (1, "mine") and "--force" in capsys.readouterr().err
    assert main([*command, "--force"]) == main(command) == 0 and mine.read_text() != "mine"


def test_a_page_that_the_user_edited_is_kept(add_run, tmp_path, capsys):
    command = ["report", str(add_run("mle"))]
    page = tmp_path / "mle/report.html"
    assert main(command) == main(command) == 0
    edited = page.read_text(encoding="utf-8").replace("</body>", "<p>My notes</p></body>")
    page.write_text(edited, encoding="utf-8")
    assert main(command) == 1 and "--force" in capsys.readouterr().err
    assert page.read_text(encoding="utf-8") == edited


def test_saved_figures_have_no_title(sweep, tmp_path):
    assert main(["report", str(sweep), "--plots", str(tmp_path), "--plot-format=svg"]) == 0
    drawn = (tmp_path / "mbleu_4.svg").read_text(encoding="utf-8")
    assert "mBLEU-4 (lower is more diverse)" in drawn and "Accuracy and" not in drawn


def test_a_sweep_of_sigma_and_lambda_has_a_line_for_each_lambda_in_order_of_sigma(add_run, tmp_path):
    add_run("sweep/mle", parent="sweep", cider_d_mean=0.4, mbleu_4=0.9)
    for number, (sigma, lambda_) in enumerate(product([3.0, 1.0, 2.0], [0.0, 1.0])):
        trial = f"sweep/trials/{number}"
        tested = {"decoding": {"method": "noise", "sigma": sigma}, "mbleu_4": 1 - sigma / 4}
        add_run(
            trial, gan={"sigma": sigma, "lambda_": lambda_}, parent="sweep", cider_d_mean=lambda_, **tested
        )
        add_run(f"{trial}/control", role=Role.CONTROL, parent=trial, cider_d_mean=0.3, **tested)
    (scores,) = tables_of(tmp_path / "sweep")
    assert "self-critical, CIDEr alone; noise σ=1; λ=0" in scores.scores

    figure = find_sweep_plot(scores.rows).figure()
    lines = {line.get_label(): line.get_xydata().tolist() for line in figure.axes[0].lines}
    for label, height in {"λ=0": 0, "λ=1": 1, "MLE (control)": 0.3}.items():
        assert lines[label] == [[0.75, height], [0.5, height], [0.25, height]]
    key = [text.get_text() for text in figure.legends[0].get_texts()]
    assert key == ["σ=1", "σ=2", "σ=3", "λ=0", "λ=1", "MLE (control)", "MLE; beams"]
    assert "a line for each λ and a shape for each σ" in report(tmp_path, tmp_path / "sweep")


def test_references_that_would_flatten_a_sweep_are_left_to_a_note(add_run):
    clips = [Clip(f"{word}.wav", (f"the {word} is very loud",) * 2, (word,)) for word in ("rain", "wind")]
    runs = [add_run(f"{n}/mle", clips, cider_d_mean=n / 10, mbleu_4=0.5) for n in range(4)]
    (few,), (many,) = tables_of(*runs[:3]), tables_of(*runs)
    height = many.scores["References"]["cider_d_mean"]
    assert trade_offs(few, key=True)["mbleu_4"].figure.axes[0].get_ylim()[1] > height
    plot = trade_offs(many, key=True)["mbleu_4"]
    assert plot.figure.axes[0].get_ylim()[1] < 0.4 and f"above the plot, at {height:.3f}" in plot.left_out


def test_plots_of_runs_without_scores_are_refused(add_run, tmp_path, capsys):
    assert main(["report", str(add_run("mle")), "--plots", str(tmp_path / "plots")]) == 1
    assert f"{tmp_path / 'plots'}: no plot was written" in capsys.readouterr().err


def test_selection_from_mle_is_not_called_a_gan(add_run, tmp_path):
    add_run("best/mle", parent="best")
    page = report(
        tmp_path, add_run("best", gan={}, epochs=0, decoding={"method": "select", "diversity": 0.6})
    )
    assert "“MLE; selection 0.6” took no training step after MLE" in page and "GAN" not in page
    assert '"Tags"><li>rain</li>' in page and "<li>said by best</li>" in page


def test_a_run_of_the_first_format_says_that_it_has_no_control(tmp_path, monkeypatch):
    monkeypatch.chdir(sample := shutil.copytree(V1, tmp_path / "sample"))
    assert "“C-GAN, λ=1; noise σ=1” has no control" in (page := report(tmp_path, sample / "run"))
    assert page.count("<audio") == page.count("<article") == page.count("<h4>References") - 1 > 0


def test_tags_are_shown_as_a_proxy_and_users_text_stays_text(browser, add_run, tmp_path):
    clips, gan = [Clip(MARKUP, (MARKUP, "a dog"), ("dog", MARKUP))], {"reward_weights": {MARKUP: 1}}
    report(tmp_path, add_run("a", clips, gan=gan, data=MARKUP, cider_d_mean=0.3, mbleu_4=0.5))
    with open_page(browser, (tmp_path / "report.html").as_uri()) as page:
        assert "proxy" in page.locator(".note").first.inner_text()
        assert page.locator(".tags li").all_inner_texts() == ["dog", MARKUP]
        assert page.locator("article h4").first.inner_text() == MARKUP and MARKUP in table(page)[1][0]
        assert page.locator("img, audio").count() == 2  # One plot and one curve.


def test_only_runs_on_the_same_clips_are_compared_and_no_result_is_dropped(add_run):
    one, two = add_run("one/mle"), add_run("two/mle", cider_d=0.5)
    other = add_run("other/mle", [Clip("a.wav", ("wind",), ("wind",))])
    sections = read_sections([one, two, one, add_run("copy/mle"), other])
    assert [list(section.systems) for section in sections] == [
        ["MLE; beams (one/mle)", "MLE; beams (two/mle)"],
        ["MLE; beams"],
    ]


def test_decodings_of_one_name_are_told_apart_by_what_differs(add_run):
    sample = {"method": "sample", "temperature": 1}
    (section,) = read_sections([add_run(f"{k}/mle", decoding=sample | {"top_k": k}) for k in (2, 3)])
    assert list(section.systems) == ["MLE; samples T=1; top_k=2", "MLE; samples T=1; top_k=3"]


def test_moved_data_leaves_the_scores_and_is_said(add_run, tmp_path, capsys):
    page = report(tmp_path, add_run("run", lost=DivcapError("clips.csv: no such file")))
    assert "0.2500" in page and "said by run" in page
    assert "There is no sound to play, because the run&#39;s data could not be read." in page
    assert "clips.csv: no such file" in page and "clips.csv: no such file" in capsys.readouterr().err


def test_a_damaged_sound_is_named_and_frames_have_no_player(add_run, tmp_path, capsys):
    (tmp_path / "bad.wav").write_text("not a sound")
    page = report(
        tmp_path, add_run("run", [Clip(name, ("rain",), tmp_path / name) for name in ("bad.wav", "a.npy")])
    )
    assert "The sound is left out: bad.wav" in page and "Precomputed frames" in page and "<audio" not in page
    assert str(tmp_path / "bad.wav") in capsys.readouterr().err


@pytest.mark.parametrize(("samples", "seconds", "cut"), [(1, 0, False), (33 * 8000, 30, True)])
def test_a_player_holds_at_most_thirty_seconds(tmp_path, samples, seconds, cut):
    soundfile.write(tmp_path / "silence.wav", np.zeros((samples, 2)), 8000)
    recording = embed_recording(tmp_path / "silence.wav")
    played = soundfile.info(io.BytesIO(base64.b64decode(recording.audio.partition(",")[2])))
    assert (played.duration, recording.cut) == (pytest.approx(seconds, abs=0.15), cut)


def test_a_tone_lies_at_its_tick_in_the_spectrogram():
    (axes,) = spectrogram_figure(np.sin(2 * np.pi * 3000 * np.arange(32_000) / 32_000)).axes
    bands, top = axes.images[0].get_array().mean(axis=1), axes.images[0].get_extent()[3]
    ticks = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    assert bands.argmax() + 0.5 == pytest.approx(ticks["3 kHz"] / top * len(bands), abs=1)


def test_a_reward_shares_a_panel_with_its_baseline_and_long_curves_are_averaged():
    long = [(batch, batch % 2) for batch in range(600)]
    panels = curve_panels({"reward/cider/baseline": [(0, 1)], "reward/cider/sample": long, "loss": [(0, 1)]})
    averaged = [(batch + 0.5, 0.5) for batch in range(0, 600, 2)]
    assert panels == {"reward/cider": {"sample": averaged, "baseline": [(0, 1)]}}


def test_a_folder_that_is_no_run_is_named_and_nothing_is_written(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 1
    assert str(tmp_path) in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "results.json"], "must end in .html"),
        (["--plot-format", "svg"], "needs --plots"),
        (["--plots", __file__], "must be a folder"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(tmp_path, capsys, flags, message):
    with pytest.raises(SystemExit):
        main(["report", str(tmp_path), *flags])
    assert message in capsys.readouterr().err

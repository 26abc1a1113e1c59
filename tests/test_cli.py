import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from uavpipe.apps.cli import main


@pytest.fixture
def cli(tmp_path, line, monkeypatch):
    """Runs `uavpipe run` in a folder that holds flight.mp4 and its log."""
    monkeypatch.chdir(tmp_path)
    for path in line[1].parent.iterdir():
        shutil.copy(path, tmp_path)
    return lambda arguments: CliRunner().invoke(main, ["run", *arguments.split()], catch_exceptions=False)


GOOD = "--model colours.pt --train-gsd 0.024 --device cpu --no-video"


def test_help_answers_without_torch():
    code = "import sys; from uavpipe.apps.cli import main; main(['run', '--help'], standalone_mode=False); "
    code += "print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--train-gsd" in printed
    assert not {"torch", "cv2", "openvino"} & set(printed.split())


def test_progress_and_summary_go_to_standard_error(cli, colour_weights):
    result = cli(f"flight.mp4 {GOOD}")
    assert (result.exit_code, result.stdout) == (0, "")
    assert all(
        words in result.stderr for words in ("40/40 frames", " left", "Findings: ", "Complete result in flight-uavpipe")
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"missing.mp4 {GOOD}", "No such file"),
        (f"empty.pt {GOOD}", "is empty"),
        (f"flight.SRT {GOOD}", "not a readable MP4"),
        ("flight.mp4 --model leef", "There is no model leef"),
        ("flight.mp4 --model .", "has no card.yaml"),
        ("flight.mp4 --train-gsd 0.01", "is for .pt weights"),
        ("flight.mp4 --model colours.pt", "Give --train-gsd"),
        ("flight.mp4 --model colours.pt --train-gsd 6", "train_gsd_m"),
        ("flight.mp4 --model colours.pt --train-gsd nan", "train_gsd_m"),
        ("flight.mp4 --model missing.pt --train-gsd 0.01", "No such file"),
        ("flight.mp4 --model empty.pt --train-gsd 0.01", "is empty"),
        ("flight.mp4 --model colours.pt --train-gsd 0.01 --device cpu", "not an Ultralytics checkpoint"),
        (f"flight.mp4 {GOOD} --train-gsd 0.01", "once for each .pt file"),
        (f"flight.mp4 {GOOD} --telemetry colours.pt", "not an SRT"),
        (f"flight.mp4 {GOOD} --config flight.mp4", "flight.mp4"),
        (f"flight.mp4 {GOOD} -o flight.SRT/out", "is a file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, tmp_path, arguments, cause):
    (tmp_path / "empty.pt").touch()
    (tmp_path / "colours.pt").write_text("not weights")
    before = set(tmp_path.iterdir())
    result = cli(arguments)
    (message,) = result.stderr.splitlines()
    assert (result.exit_code, cause in message) == (2, True), message
    assert set(tmp_path.iterdir()) == before


def test_a_rerun_keeps_the_earlier_result_unless_told(cli, colour_weights, tmp_path):
    assert cli(f"flight.mp4 {GOOD} --video").exit_code == 0
    first = tmp_path / "flight-uavpipe"
    files = {path: path.read_bytes() for path in first.rglob("*.*")}
    assert "flight-uavpipe-2" in cli(f"flight.mp4 {GOOD}").stderr
    assert cli(f"flight.mp4 {GOOD} -o flight-uavpipe").exit_code == 2
    assert cli(f"missing.mp4 {GOOD} -o flight-uavpipe --overwrite").exit_code == 2
    assert "is an input" in cli(f"flight-uavpipe/annotated.mp4 {GOOD} -o flight-uavpipe --overwrite").stderr
    assert {path: path.read_bytes() for path in first.rglob("*.*")} == files

    (first / "my notes.txt").write_text("keep")
    assert cli(f"flight.mp4 {GOOD} -o flight-uavpipe --overwrite").exit_code == 0
    assert (first / "findings.geojson").read_bytes() == files[first / "findings.geojson"]
    assert not (first / "annotated.mp4").exists()  # it would show the earlier run's ids
    assert (first / "my notes.txt").exists()


def test_a_users_own_video_is_not_taken_for_an_earlier_result(cli, colour_weights, tmp_path):
    shutil.copy("flight.mp4", "annotated.mp4")
    assert cli(f"flight.mp4 {GOOD} -o . --overwrite").exit_code == 2
    assert (tmp_path / "annotated.mp4").read_bytes() == (tmp_path / "flight.mp4").read_bytes()


def test_an_unusable_log_beside_the_video_is_left_out_with_a_note(cli, colour_weights, tmp_path):
    (tmp_path / "flight.SRT").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    assert "It was not used" in cli(f"flight.mp4 {GOOD} -o out").stderr
    assert json.loads((tmp_path / "out/run.json").read_text())["telemetry"] is None

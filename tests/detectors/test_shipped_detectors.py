import subprocess
import sys

import pytest

import kbrun
from kbrun.studies.impairments import Impairments
from kbrun.studies.library import read_library
from kbrun.studies.scoring import evaluate

DETECTORS = ("smib-ann", "smib-anfis")


@pytest.fixture(scope="module")
def events(shared):
    return read_library([shared / "events" / "smib"])


@pytest.mark.parametrize("name", DETECTORS)
def test_it_is_secure_and_twice_as_soon_as_the_blinder(events, name):
    detector, blinder = evaluate([kbrun.load(name), kbrun.load("smib-blinder")], events).scores
    assert (detector.false_trips.count, detector.missed.count, detector.unavailable) == (0, 0, 0)
    assert detector.decision_time.mean < blinder.decision_time.mean / 2
    assert set(detector.sources) == {"self"}


@pytest.mark.parametrize("hertz", [-0.15, 0.15])
def test_offsets_of_angle_and_frequency_change_nothing(events, hertz):
    some, kbs = [*events[:4], *(one for one in events if one.unstable)], [kbrun.load("smib-ann")]
    shifted = Impairments(angle_offset=170, frequency_offset=hertz)
    plain, moved = (evaluate(kbs, some, impairments=one).scores[0] for one in (None, shifted))
    assert [one.ost_time for one in moved.events] == [one.ost_time for one in plain.events]


@pytest.mark.parametrize("name", DETECTORS)
def test_a_copy_holds_the_model_and_passes_its_tests_and_checks(cli, tmp_path, name):
    assert cli("init", tmp_path / "mine", "--from", name).status == 0
    assert (tmp_path / "mine" / "model.json").is_file()
    assert cli("test", tmp_path / "mine").status == 0
    assert cli("check", tmp_path / "mine").status == 0


def test_it_runs_without_scikit_learn(root):
    code = (
        "import sys, kbrun; sys.modules['sklearn'] = None;"
        "print(kbrun.load('smib-anfis').run(kbrun.read(sys.argv[1])).decision)"
    )
    event = root / "examples" / "events" / "smib_unstable.csv"
    run = subprocess.run([sys.executable, "-c", code, event], capture_output=True, text=True)
    assert run.stdout.strip() == "OST", run.stderr


@pytest.mark.parametrize("name", DETECTORS)
def test_it_can_be_trained_again(cli, shared, tmp_path, name):
    options = ("--model", "anfis", "--max-rows", 500, "--output", tmp_path / "new")
    outcome = cli("learn", shared / "events" / "smib", "--kb", name, *options)
    assert outcome.status == 0, outcome.err
    assert '"perceptron"' not in (tmp_path / "new" / "model.json").read_text()

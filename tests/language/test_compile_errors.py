import random
import re

import pytest

import kbrun
from kbrun.compiler.parse import quoted
from kbrun.engine.timelines import run_suite
from kbrun.kb.diagnostics import InputError

HEAD = "input x: deg\ninput a: bool\n"
SAMPLE = """# Résumé: angles in °, impedances in Ω
each line {
  input z: ohm (hold: 10 ms, min: 0 ohm)
  input x: deg
  setting limit = 120°
  let speed: rad/s = rate(abs(x), over: 20 ms)
  fact away = x > limit and not (z >= 2 Ω or speed^2 < 0 rad^2/s^2)
  rule trip "Zu groß" (priority: 60) when timer(away, pickup: 20 ms) then OST
  rule hold when not known(z) then veto OST and OSB
  test "trips" every 10 ms {
    at 0 ms set x = 0 deg, z = 1 ohm
    from 0 ms to 100 ms ramp x = 300 deg
    at 100 ms expect OST and away by trip
  }
}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "r.kbr"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return kbrun.load(path)

    return load


@pytest.fixture
def problems(load):
    def problems(text):
        with pytest.raises(InputError) as caught:
            load(text)
        return caught.value.problems

    return problems


# The mistake starts at the ▶.
MISTAKES = [
    ("▶fcat b = a", "unexpected 'fcat'", "did you mean 'fact'?"),
    ("input ▶test: deg", "unexpected 'test'", "'test' is a keyword"),
    ("rule r when ▶a", "not finished", "expected 'then'"),
    ("fact b = x ▶= 3 deg", "unexpected '='", "compare with '=='"),
    ("fact b = x > 0▶,5 deg", "unexpected ','", "decimals take a point"),
    ("fact b = a ▶&& a", "unexpected '&'", "write 'and'"),
    ("fact b = 1 deg < x ▶<= 3 deg", "unexpected '<='", "write a range as"),
    ('rule r ▶"open when a then OST', "unexpected '\"open", "close the text"),
    ("let y = x▶\u200b", "invisible character U+200B", "expected"),
    ("▶each g { let y = x", "block is not closed", "end it with '}'"),
    ("rule r when a then ▶OTS", "unknown outcome 'OTS'", "OST"),
    ("let angle = x let y = ▶angel", "unknown name 'angel'", "did you mean 'angle'?"),
    ("fact b = ▶timr(a)", "unknown function 'timr'", "did you mean 'timer'?"),
    ("fact b = timer(a, ▶pikup: 1 s)", "no option 'pikup'", "did you mean 'pickup'?"),
    ("let y = ▶rate(x)", "rate needs 'over:'", "add ', over: …'"),
    ("fact b = timer(a, pickup: ▶since(a))", "must be a constant", "use a setting"),
    ("fact b = x > ▶120", "a plain number, where a number in deg", "give it a unit: 120 deg"),
    ("fact b = x > ▶3 kV", "a number in kV, where a number in deg", ""),
    ("fact b = x / 1 s > ▶1 Hz", "in Hz, where a number in deg/s", "one turn is 360 deg"),
    ("let y = ▶3 degg", "unknown unit 'degg'", "did you mean 'deg'?"),
    ("let y = ▶3 ohm*x", "unknown unit 'x'", "put spaces around"),
    ("let y = ▶(x^9)^9", "powers in this unit", ""),
    ("let y: deg = ▶a", "true or false, where a number is needed", ""),
    ("fact b: ▶deg = a", "only a number", "write 'fact b = …'"),
    ("rule r when ▶x then OST", "where true or false is needed", "compare it with a threshold"),
    ("rule r when ▶OSB then OST", "'OSB' is an output", "use the fact behind it"),
    ("rule r (priority: ▶101) when a then OST", "from 1 to 100", ""),
    ("let ▶x = 1", "'x' is defined twice", "r.kbr:1"),
    ("setting s = ▶x", "made of numbers", "use 'let'"),
    ("let ▶p = q let q = p", "p → q → p", "latch()"),
    ("input y: kV (max: 1 kV, default: ▶2 kV)", "outside min and max", ""),
    ("each g { input y: kV } let z = ▶y", "a value for each g", "move it into 'each g'"),
    ("let y = ▶highest(x)", "belongs to none", "use max()"),
    ('test ▶"t" every 1 ms { at 0 set a = true }', "expects nothing", "add 'at"),
    ('test ▶"t" every 1 s { at 0 expect a }', "every 0.1 ms to 100 ms", "change 'every'"),
    ('test ▶"t" every 1 ms { at 9 min expect a }', "at most 100,000 frames", "lengthen"),
    ('test "t" every 1 ms { at 0 expect OST by ▶r }', "there is no rule 'r'", ""),
    ('use ▶"absent.kbr"', "there is no file", ""),
    ('use ▶"r.kbr"', "use each other", "third file"),
]


@pytest.mark.parametrize(("text", "message", "help"), MISTAKES)
def test_a_mistake_has_its_message_help_and_place(problems, text, message, help):
    [problem] = problems(HEAD + text.replace("▶", ""))
    assert message in problem.message
    assert help in problem.help
    assert f"r.kbr:3:{text.index('▶') + 1}: " in str(problem)


def test_all_mistakes_come_at_once_and_none_causes_another(problems):
    lines = ["each g {", "let b = x +", "let c = b", "let d = e + f", "}", "fact h = x > 1 kV"]
    assert [one.where.line for one in problems(HEAD + "\n".join(lines))] == [4, 6, 6, 8]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_from_notepad_is_the_same_file(load, encoding, ending):
    kb = load(SAMPLE.replace("\n", ending).encode(encoding))
    assert kb.base.files[0].text == SAMPLE
    assert not run_suite("", kb.base).failed


@pytest.mark.parametrize(
    ("start", "repeated", "times", "end", "message"),
    [
        ("fact b = ", "(", 10_000, "a", "limit of 64"),
        ("fact b = ", "not ", 2_000, "a", "limit of 64"),
        ("let y = ", "x + ", 2_000, "x", "limit of 64"),
        ("let ", "y", 100_000, " = x", "limit of 200"),
        ("", "# padding\n", 900_000, "", "limit of 8 MB"),
        ("", '"\\', 100_000, "", "unexpected"),
    ],
)
def test_what_is_too_deep_or_large_is_refused(problems, start, repeated, times, end, message):
    assert message in problems(HEAD + start + repeated * times + end)[0].message


def test_logic_nested_to_the_limit_runs(load):
    kb = load(HEAD + "rule r when " + "timer(a and " * 30 + "a" + ")" * 30 + " then OST")
    assert kb.start().step(0.0, {"a": True}).decision == "OST"


def test_files_that_use_each_other_are_refused(tmp_path, problems):
    (tmp_path / "other.kbr").write_text('use "r.kbr"')
    assert "other.kbr:1:5: these files use each other" in str(problems('use "other.kbr"')[0])


@pytest.mark.parametrize("words", ['" + str(1 / 0) + "', "{0} %s \\", "[red]x[/]", "a  # b"])
def test_text_stays_text(load, words):
    kb = load(f"input nan: text\nrule exec {quoted(words)} when nan == {quoted(words)} then OSB")
    assert kb.base.rules[0].description == words
    for engine in ("fast", "experta"):
        session = kb.start(engine)
        assert session.step(0.0, {"nan": "other"}).decision == "NONE"
        assert session.step(0.01, {"nan": words}).decision == "OSB"


def test_a_quoted_line_cannot_drive_the_terminal(problems):
    assert "\x1b" not in str(problems(HEAD * 9 + "let y = ; # \x1b[2J")[-1])


def test_mutated_text_runs_or_is_refused_with_a_message(load):
    chance, words = random.Random(5), re.findall(r"\w+|\s+|.", SAMPLE)
    pool = [*words, "unknown", "1e308", "0", "-", "j", "G1.x", "max", "any", "€", "stable"]
    refused = 0
    for _ in range(250):
        mutant = list(words)
        for _ in range(chance.randint(1, 2)):
            mutant[chance.randrange(len(words))] = chance.choice(pool)
        try:
            run_suite("", load("".join(mutant)).base)
        except InputError as error:
            assert "r.kbr" in str(error)
            refused += 1
    assert 100 < refused < 250

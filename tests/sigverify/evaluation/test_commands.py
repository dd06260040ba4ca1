import json
import re
import sys
from dataclasses import replace

import pytest

import sigverify
from sigverify.cli import main
from sigverify.evaluation import Protocol
from sigverify.evaluation.report import render
from sigverify.evaluation.study import run_study, tables
from tests.sigverify.evaluation.corpus import ByDuration, loops, save, writer


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sigverify", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_enroll_and_verify_give_the_verdict_as_the_exit_code(run, tmp_path):
    inks = {f"r{n}": loops(2 + n / 50, n / 20) for n in range(5)}
    inks |= {"own": loops(2.05, 0.12), "other": writer(0).first[0], "short": loops(0.1)}
    for name, ink in inks.items():
        sigverify.write(ink, tmp_path / f"{name}.json")
    template = tmp_path / "t"
    enroll = "enroll", *sorted(tmp_path.glob("r*.json")), "-o", template, "-m", "card"
    code, out, _ = run(*enroll, "--json")
    assert (code, json.loads(out)["bytes"], template.stat().st_mode & 0o777) == (0, 80, 0o600)
    for name, verdict, expected in (
        ("own", "accept", 0),
        ("other", "reject", 1),
        ("short", "retry", 3),
    ):
        code, out, _ = run("verify", template, tmp_path / f"{name}.json", "-m", "card", "--json")
        assert (code, json.loads(out)["verdict"]) == (expected, verdict)

    code, _, error = run("verify", template, tmp_path / "own.json", "-m", "card-43")
    assert (code, "another model" in error) == (2, True)
    code, _, error = run(*enroll)
    assert (code, "--force" in error) == (2, True)
    code, _, error = run(*enroll, tmp_path / "other.json", "--force")
    assert (code, "other.json" in error) == (2, True)


def test_evaluate_prints_tables_or_json_and_writes_a_private_report(run, tmp_path):
    corpus = save([writer(n) for n in range(3)], tmp_path / "shop")
    evaluate = "evaluate", corpus, "-m", "card", "--draws", 1
    code, out, _ = run(*evaluate, "--json", "--report", tmp_path / "r.html")
    later = json.loads(out)["protocols"]["later"]
    assert (code, later["tests"]) == (0, {"genuine": 12, "skilled": 12, "random": 60})
    page = (tmp_path / "r.html").read_text()
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert all(text in page for text in ('alt="DET"', 'alt="ROC"', "Highest skilled forgery"))
    assert (tmp_path / "r.html").stat().st_mode & 0o777 == 0o600
    assert f"{later['skilled_eer']['value']:.2f}" in run(*evaluate)[1]
    code, _, error = run(*evaluate, "--references", 10)
    assert (code, "lower --references" in error) == (2, True)


def test_a_shop_without_forgeries_gets_the_other_figures_and_names_stay_text():
    writers = [replace(writer(n), id=f"<b>{n}", forged=()) for n in range(2)]
    study = run_study(writers, [ByDuration()], Protocol(draws=1), robustness=True)
    assert study.figures.notes == ["2 writers without skilled forgeries."]
    assert study.figures.robustness["200 Hz"].random_eer is not None
    assert next(tables(study.figures)).rows[0][1] == "-"
    page = render(study)
    assert "&lt;b&gt;0" in page
    assert "<b>" not in page


def test_a_corpus_whose_enrolments_all_fail_says_so():
    class Refuses(ByDuration):
        def enroll(self, references, learned=()):
            raise sigverify.EnrollmentError("no")

    study = run_study([writer(0)], [Refuses()], Protocol(draws=1))
    assert study.figures.protocols["later"].enrolments_refused == 100
    assert len(list(tables(study.figures))) == 3

"""`sigcapture signers import`, with the real model."""

import csv
import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from sigcapture.errors import InvalidRequest
from sigcapture.signers.bulk.archive import File, SetAside, read_folders
from sigcapture.signers.bulk.importing import Importing, Totals
from sigcapture.signers.bulk.rebuilding import rebuild
from sigcapture.signers.bulk.report import report_file
from sigcapture.signers.bulk.table import read_table
from sigcapture.signers.bulk.workers import BATCH
from sigcapture.signers.templates import Templates
from sigcapture.store import schema
from sigcapture.store.tables.signers import Kind
from sigcapture.testing.daemon import Daemon, wait_until
from sigverify.formats import encode_whole
from sigverify.synthesis import Writer
from tests.sigcapture.signers.shop import dot

ADA, BEA = 1993, 7001


@cache
def signed(writer, seed):
    return Writer(writer).sign(seed)


@cache
def content(writer, seed):
    return encode_whole(signed(writer, seed))


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


def add(archive, name, writer=ADA, seeds=range(4)):
    (folder := archive / name).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / f"{seed}.json").write_bytes(content(writer, seed))
    return folder


def run(shop, source, progress=lambda *_: None, **options):
    """The totals, and the reasons by file or signer."""
    shop.state.mkdir(exist_ok=True)
    store, found = shop.store(), []
    listed = read_folders(source) if source.is_dir() else read_table(source)
    importing = Importing(store, Templates(store, None), listed, "root", **options)
    totals = importing.run(found.append, progress)
    return totals, {item.file.path if item.file else item.signer: item.reason for item in found}


def test_odd_files_are_set_aside_and_their_signer_is_not(sqlite_shop, archive):
    ada = add(archive, "Ada")
    (ada / "empty.json").touch()
    (ada / ".DS_Store").touch()
    (ada / "dot.json").write_bytes(encode_whole(dot()))
    (ada / "stranger.json").write_bytes(content(BEA, 0))
    (ada / "twice.json").write_bytes(content(ADA, 0))
    (ada / "gone").symlink_to("nowhere")
    os.mkfifo(ada / "pipe")
    ImageDraw.Draw(scan := Image.new("L", (300, 99), 255)).line([9, 9, 99, 80, 280, 20], 0, 3)
    scan.save(ada / "scan.png")
    (archive / "notes.txt").touch()
    totals, reasons = run(sqlite_shop, archive)
    assert totals == Totals(imported=1, references=4, files_set_aside=8)
    assert reasons["Ada/empty.json"] == "the file is empty"
    assert reasons["Ada/stranger.json"] == "not the same signature as the others"
    assert reasons["Ada/twice.json"] == "a copy of another"
    assert reasons["Ada/pipe"] == "it is not an ordinary file"
    assert run(sqlite_shop, archive) == (Totals(unchanged=1, files_set_aside=8), reasons)
    till = sqlite_shop.till()
    assert till.sign(signed(ADA, 9)).verdict == "accept"
    assert "copy" in till.sign(signed(ADA, 1)).reason


def test_signers_who_cannot_be_imported_are_named(sqlite_shop, archive):
    add(archive, "Ada"), add(archive, "Ada "), add(archive, "tab\t"), add(archive, "none", seeds=())
    add(archive, "two", ADA, [0]), add(archive, "two", BEA, [1])
    totals, reasons = run(sqlite_shop, archive)
    assert (totals.imported, totals.refused) == (1, 4)
    assert "looks the same" in reasons["Ada "] and "majority" in reasons["two"]


def test_the_newest_twenty_are_kept_with_their_dates(shop, archive):
    add(archive, "Ada", seeds=range(22))
    rows = [f"Ada,Ada/{seed}.json,2021-03-{28 - seed:02}T00:00Z" for seed in range(22)]
    (table := archive / "list.csv").write_text("\n".join(["signer,file,date", *rows]))
    assert set(run(shop, table)[1]) == {"Ada/20.json", "Ada/21.json"}
    admin = (till := shop.till(expire_days=30)).registry.admin
    till.maintain()
    admin.remove_reference("Ada", admin.references("Ada").references[0].id, caller="root")
    days = [datetime(2021, 3, day, tzinfo=UTC).timestamp() for day in range(10, 29)]
    assert [each.time for each in admin.references("Ada").references] == days


def test_nobody_is_overwritten_or_brought_back_unasked(shop, archive):
    till, earlier = shop.till(), [signed(BEA, seed) for seed in range(3)]
    for name in "enrolled", "held", "erased":
        till.enroll(name, earlier)
        add(archive, name)
    till.registry.admin.hold("held", True, caller="root")
    till.erase("erased")
    totals, reasons = run(shop, archive)
    assert totals == Totals(refused=3)
    assert "--replace" in reasons["enrolled"] and "--include-erased" in reasons["erased"]
    totals, reasons = run(shop, archive, replace=True)
    assert totals == Totals(replaced=1, refused=2, references=4) and "hold" in reasons["held"]
    assert till.sign(signed(ADA, 9), "enrolled").verdict == "accept"
    again = run(shop, archive, replace=True, include_erased=True)[0]
    assert again == Totals(imported=1, unchanged=1, refused=1, references=4)


def test_a_signer_whom_a_till_enrols_meanwhile_is_kept(sqlite_shop, archive):
    till = sqlite_shop.till()
    for number in range(BATCH + 1):
        add(archive, str(number), seeds=range(2))

    def enrol_the_last(done, _):
        if done == BATCH:
            till.enroll(str(BATCH), [signed(BEA, 0)])

    assert list(run(sqlite_shop, archive, enrol_the_last)[1]) == [str(BATCH)]
    assert till.signer(str(BATCH)).references == 1


def test_a_dry_run_gives_the_same_answer_and_stores_nothing(sqlite_shop, archive):
    (add(archive, "Ada") / "odd").write_text("?")
    expected = run(sqlite_shop, archive, dry_run=True)
    assert not list(sqlite_shop.state.iterdir())
    assert run(sqlite_shop, archive) == expected
    add(archive, "Bea", BEA), add(archive, "Ada", seeds=[7])
    expected = run(sqlite_shop, archive, dry_run=True, replace=True)
    assert len(sqlite_shop.till().audit()) == 1
    assert run(sqlite_shop, archive, replace=True) == expected


def test_workers_import_and_rebuild(shop, archive):
    for number in range(count := 2 * BATCH + 1):
        add(archive, str(number), seeds=range(2))
    assert run(shop, archive)[0].imported == count
    shop.execute(schema.items.delete().filter_by(kind=Kind.TEMPLATE.value))
    templates = Templates(store := shop.store(), None)
    assert [rebuild(store, templates, print) for _ in range(2)] == [(count, 0), (0, 0)]
    assert (till := shop.till()).check().valid and len(till.audit()) == count


def test_the_report_holds_no_formula_and_replaces_only_a_report(tmp_path):
    for _ in range(2):
        with report_file(path := tmp_path / "report.csv") as write:
            write(SetAside("=1+1", File("a;@b", None, 7), '-x,"+y\n=z'))
    with path.open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1:] == [["file", "'=1+1", "a;'@b", "7", "'-x,'\"+y\\n=z"]]
    path.write_text("signer,file,date")
    with pytest.raises(InvalidRequest, match="not a report"), report_file(path):
        pass


@pytest.mark.slow
def test_a_killed_import_resumes_beside_a_serving_daemon(archive):
    for number in range(count := 25 * BATCH):
        add(archive, str(number), seeds=range(2))
    with Daemon() as daemon:
        daemon.client.enroll("Bea", [signed(BEA, seed) for seed in range(5)])
        arguments = ["signers", "import", archive, "--state", daemon.state, "--json"]
        first = subprocess.Popen([sys.executable, "-m", "sigcapture", *arguments])
        wait_until(lambda: len(daemon.client.signers()) > 1, 120)
        first.send_signal(signal.SIGSTOP)
        workers = Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().split()
        first.kill()
        first.wait()
        wait_until(lambda: not any(map(is_running, workers)))
        assert daemon.client.verify("0", content(ADA, 9)).verdict == "accept"
        totals = json.loads(daemon.command(*arguments).stdout)
        assert totals["unchanged"] and totals["imported"] + totals["unchanged"] == count
        assert daemon.command("audit", "--check").returncode == 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_files_that_are_marked_as_forged_are_never_references(archive):
    genuine = ["forg/1.json", "forg/genuine/Forget 2.json", "forg/later/3.json"]
    forged = ["forg/forg_4.json", "forg/FORGED-5.json", "forg/x/forgeries/6.json"]
    for path in (archive / name for name in genuine + forged):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = read_folders(archive)
    assert [file.path for file in found.signers["forg"]] == genuine
    assert {item.file.path for item in found.set_aside if "forged" in item.reason} == set(forged)

"""The Debian package, as it was installed with no network and no compiler."""

import grp
import os
import shutil
from pathlib import Path

import pytest

import sigverify
from sigcapture.admin.install.places import CACHE, PACKAGE_RUNTIME, SERVICE, SOCKET
from sigcapture.daemon.config import SYSTEM_STATE
from sigverify.synthesis import Writer
from tests.kernel.machine import assert_accepts_without_compiling, assert_runs_confined_from, run

pytestmark = pytest.mark.kernel


def test_the_service_runs_confined_and_logs_to_the_journal(client):
    assert os.listdir("/sys/class/net") == ["lo"] and not shutil.which("cc")
    assert client.status().store.available
    assert_runs_confined_from(PACKAGE_RUNTIME)
    assert "listening on" in run("journalctl", "--unit", SERVICE).stdout
    groups = {f"sigcapture-{role}" for role in ("users", "supervisors", "admins")}
    assert groups <= {group.gr_name for group in grp.getgrall()}


def test_systemd_finds_the_units_sound_and_locked_down():
    run("systemd-analyze", "verify", "--recursive-errors=no", SERVICE, SOCKET)
    run("systemd-analyze", "security", "--threshold=20", SERVICE)


def test_the_extras_load_from_the_shipped_bytecode():
    python = (PACKAGE_RUNTIME / "bin/python", "-I", "-B", "-v")
    said = run(*python, "-c", "import aiohttp, psycopg, pyhanko").stderr
    assert "psycopg/__pycache__/__init__" in said and "bytecode is stale" not in said


def give_root_the_kernels():
    """Root compiles its own beside their source, which would take the emulator many minutes."""
    for beside in PACKAGE_RUNTIME.glob("lib/*/site-packages/sigverify/**/__pycache__"):
        for kernel in CACHE.glob(f"{beside.parent.name}_*/*.nb[ci]"):
            shutil.copy(kernel, beside)


def test_an_administrator_imports_a_private_archive_with_sudo(client):
    Path("/etc/sudoers.d/manager").write_text(
        'Defaults env_keep += "NUMBA_CPU_*"\nmanager ALL=(ALL) NOPASSWD: ALL\n'
    )
    give_root_the_kernels()
    (folder := Path("/home/manager/archive")).mkdir(parents=True)
    for seed in range(5):
        sigverify.write(Writer(1).sign(seed), folder / f"{seed}.json")
    rows = [f"ivy,{name}.json,2023-05-31" for name in (*range(5), "missing")]
    (folder / "archive.csv").write_text("\n".join(["signer,file,date", *rows]))
    run("chown", "--recursive", "manager:", folder.parent)
    run("chmod", "--recursive", "go=", folder.parent)

    client.status()
    there = ("env", "--chdir", folder)
    command = ("sigcapture", "signers", "import", "archive.csv", "--report=set-aside.csv")
    assert "run it with sudo" in run(*there, *command, user="manager", check=False).stderr
    said = run(*there, "sudo", *command, user="manager").stdout
    assert "Imported 1 signer with 5 references" in said
    assert "missing.json" in run("cat", folder / "set-aside.csv", user="manager").stdout
    assert {path.owner() for path in SYSTEM_STATE.rglob("*")} == {"sigcapture"}
    assert_accepts_without_compiling(client, "ivy")
    assert client.check_audit().valid

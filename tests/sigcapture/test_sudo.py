import os
import subprocess
import sys

import pytest

from firmware_sim import SerialPad
from sigcapture.cli.store import store_settings
from sigcapture.errors import PermissionDenied


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_recording_and_a_key_belong_to_whoever_ran_sudo(tmp_path):
    with SerialPad() as pad:
        for arguments in (
            ("record", "--serial", pad.port, "--seconds=0", tmp_path / "pad.rec"),
            ("evidence", "new-examiner-key", "--output", tmp_path / "examiner.json"),
        ):
            command = [sys.executable, "-m", "sigcapture", *arguments]
            subprocess.run(command, env=os.environ | {"SUDO_UID": "4321"}, check=True)
    made = [path.stat() for path in tmp_path.iterdir()]
    assert [(file.st_uid, file.st_mode & 0o777) for file in made] == [(4321, 0o600)] * 2


def test_a_forgotten_sudo_makes_no_store_in_the_users_home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    for variable in "XDG_STATE_HOME", "XDG_CONFIG_HOME":
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr("sigcapture.cli.store.SYSTEM_STATE", installed := tmp_path / "installed")
    own = tmp_path / "sigcapture"
    assert store_settings(None, None, None).state == str(own)

    installed.mkdir()
    with pytest.raises(PermissionDenied, match="run it with sudo"):
        store_settings(None, None, None)
    assert store_settings(None, own, None).state == str(own)
    assert store_settings(None, None, tmp_path / "new.key").state == str(own)

    own.mkdir()
    (own / "store.key").touch()
    assert store_settings(None, None, None).state == str(own)

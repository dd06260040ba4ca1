import os
import subprocess
import sys

import pytest

from firmware_sim import SerialPad

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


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

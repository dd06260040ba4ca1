import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.timeout(900)
def test_no_parser_crashes_in_a_short_run(tmp_path):
    pytest.importorskip("atheris")
    command = [sys.executable, "-m", "tests.fuzz", "--runs", "3000", "--output", tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], check=False).returncode == 0

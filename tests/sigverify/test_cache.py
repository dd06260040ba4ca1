import subprocess
import sys

import pytest

SCRIPT = """
import sys, sigverify
from sigverify.synthesis import Writer
for name in "default", "card", "bromley-1", "bromley-2", "committee", "static":
    verifier, inks = sigverify.load(name), [Writer(7).sign(n) for n in range(4)]
    template = verifier.template_from_bytes(verifier.enroll(inks[:3]).to_bytes())
    print(verifier.verify(template, inks[3]))
print("numba.np.linalg" in sys.modules)
"""


@pytest.mark.slow
def test_cached_kernels_run_without_the_compiler_and_give_the_same_results():
    first, second = (
        subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
        for _ in range(2)
    )
    assert second == [*first[:-1], "False"]

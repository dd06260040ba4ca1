"""Saves a signature as signature.png or, given a signer, verifies one.

Usage: python client.py [SIGNER]. Exit codes: 0 done or accept, 1 reject, 2 error, 3 retry.
"""

import os
import sys
from pathlib import Path

from sigcapture.client import Client
from sigcapture.errors import SigcaptureError

EXIT_CODES = {"accept": 0, "reject": 1, "retry": 3}

try:
    with Client() as client:
        if len(sys.argv) > 1:
            outcome = client.verify(sys.argv[1])
            print(f"{outcome.verdict}: {outcome.reason}")
            sys.exit(EXIT_CODES[outcome.verdict])
        captured = client.capture(format="png")
    if captured.verdict or not captured.file:
        print(f"retry: {captured.reason}")
        sys.exit(EXIT_CODES["retry"])
    os.umask(0o077)  # A signature is biometric data.
    Path("signature.png").write_bytes(captured.file)
except (SigcaptureError, OSError) as error:
    print(f"{type(error).__name__}: {error}", file=sys.stderr)
    sys.exit(2)

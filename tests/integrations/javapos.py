"""The service, built as users build it, under the real JavaPOS control and loader."""

import json
import threading
from collections import defaultdict
from enum import IntEnum
from functools import partial
from itertools import count
from pathlib import Path
from queue import Queue
from types import SimpleNamespace

from benchmarks.jpos import launch

TILL = Path(__file__).with_name("Till.java")
TIMEOUT = 60


class Code(IntEnum):
    """JPOS_E_*."""

    CLOSED = 101
    CLAIMED = 102
    NOTCLAIMED = 103
    NOSERVICE = 104
    DISABLED = 105
    ILLEGAL = 106
    NOHARDWARE = 107
    OFFLINE = 108
    NOEXIST = 109
    FAILURE = 111
    TIMEOUT = 112
    BUSY = 113
    EXTENDED = 114


class JposException(Exception):
    def __init__(self, code, extended, message):
        super().__init__(f"{code}: {message}")
        self.code, self.extended = code, extended


class Application:
    """Till.java, as a process."""

    def __init__(self, class_path, jpos_xml):
        self.process = launch(class_path, jpos_xml, "Till")
        self.controls = []
        self._numbers = count()
        self._mail = defaultdict(Queue)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.stdin.close()
        try:
            # No thread of the service may keep the application alive.
            self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self._reader.join()
            self.process.stdout.close()

    def control(self):
        name = f"control {next(self._numbers)}"
        self.controls.append(Control(partial(self._send, name), self._mail[name]))
        return self.controls[-1]

    def _send(self, control, *command):
        number = next(self._numbers)
        outcomes = self._mail[number]
        self.process.stdin.write(json.dumps([number, control, *command]) + "\n")

        def result():
            outcome = outcomes.get(timeout=TIMEOUT)
            if "code" in outcome:
                raise JposException(**outcome)
            return outcome["value"]

        return result

    def _read(self):
        for line in self.process.stdout:
            to, message = json.loads(line)
            self._mail[to].put(message)


class Control:
    """A jpos.SignatureCapture. `start(method, ...)` gives a function that awaits the result."""

    def __init__(self, start, events):
        self.start = start
        self.events = events

    def __getattr__(self, method):
        return lambda *arguments: self.start(method, *arguments)()

    def event(self, kind=None):
        event = SimpleNamespace(**self.events.get(timeout=TIMEOUT))
        assert kind in (None, event.kind), event
        return event

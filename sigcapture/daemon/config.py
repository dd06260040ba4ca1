"""The daemon's settings, their TOML file, and where things live by default."""

import difflib
import os
import pwd
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from sigcapture.api.locations import SYSTEM_SOCKET, SYSTEM_USER, find_socket, user_socket
from sigcapture.api.messages import Seconds
from sigcapture.errors import ConfigurationError
from sigcapture.signers.settings import PolicySettings
from sigcapture.store.settings import StoreSettings
from sigcapture.transports.settings import PadSettings, UsbSettings

SYSTEM_CONFIG = Path("/etc/sigcapture/sigcapture.toml")
SYSTEM_STATE = Path("/var/lib/sigcapture")

Count = Annotated[int, Meta(ge=1)]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class CaptureSettings(_Table, frozen=True):
    timeout: Seconds = 60.0
    idle_timeout: Seconds = 2.0
    end_early: bool = True
    """After a short pause, if the ink is a whole signature that would be accepted."""
    references: Annotated[int, Meta(ge=1, le=20)] = 5


class AccessSettings(_Table, frozen=True):
    users: str = "sigcapture-users"
    supervisors: str = "sigcapture-supervisors"
    admins: str = "sigcapture-admins"


class LimitSettings(_Table, frozen=True):
    """For each Unix user, so that none can crowd out another."""

    user_clients: Count = 128
    user_calls_per_second: Count = 200
    admin_clients: Count = 1024
    admin_calls_per_second: Count = 5000


class WebSettings(_Table, frozen=True):
    """For the bridge, which reads the same file."""

    port: Annotated[int, Meta(ge=0, le=65535)] = 5990
    origins: tuple[str, ...] = ()
    """Where browser tills may be served from, such as https://till.example.com."""
    tokens: str | None = None
    """The folder of the token files."""


def _is_system() -> bool:
    try:
        return os.geteuid() in (0, pwd.getpwnam(SYSTEM_USER).pw_uid)
    except KeyError:
        return os.geteuid() == 0


def _user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "sigcapture"


def user_state() -> Path:
    return _user_folder("XDG_STATE_HOME", ".local/state")


def _default_socket() -> str:
    return str(SYSTEM_SOCKET if _is_system() else user_socket())


def _default_state() -> str:
    return str(SYSTEM_STATE if _is_system() else user_state())


class Config(_Table, frozen=True):
    socket: str = field(default_factory=_default_socket)
    state: str = field(default_factory=_default_state)
    serial: tuple[str, ...] = ()
    """Each is PORT:PROFILE."""
    allow_replay: bool = False
    capture: CaptureSettings = CaptureSettings()
    access: AccessSettings = AccessSettings()
    limits: LimitSettings = LimitSettings()
    usb: UsbSettings = UsbSettings()
    pads: dict[str, PadSettings] = field(default_factory=dict)
    store: StoreSettings = StoreSettings()
    policy: PolicySettings = PolicySettings()
    web: WebSettings = WebSettings()

    def socket_for_clients(self) -> Path:
        """The default does not count: an ordinary user may be a client of the system's daemon."""
        return find_socket(None if self.socket == _default_socket() else self.socket)

    def serial_pads(self) -> dict[str, str]:
        """Each port's profile."""
        pads: dict[str, str] = {}
        for entry in self.serial:
            # From the right: names under /dev/serial/by-path hold colons.
            port, _, profile = entry.rpartition(":")
            if not port or not profile:
                raise ConfigurationError(
                    f"serial pad {entry!r} is not PORT:PROFILE, such as /dev/ttyS0:5990-style"
                )
            if port in pads:
                raise ConfigurationError(f"serial port {port} is given twice")
            pads[port] = profile
        return pads


def load_config(path: Path | None = None) -> Config:
    """The settings in a file; with no path, those in this user's default file, if there is one."""
    if path is None:
        own = _user_folder("XDG_CONFIG_HOME", ".config") / SYSTEM_CONFIG.name
        path = SYSTEM_CONFIG if _is_system() else own
        if not path.exists():
            return Config()
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Config)
    except msgspec.ValidationError as error:
        raise ConfigurationError(f"{path}: {_explain(str(error))}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigurationError(f"{path} is not valid TOML: {error}") from None


def _explain(complaint: str) -> str:
    unknown = re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `\$\.(.*)`)?", complaint)
    if not unknown:
        return complaint.replace("`$.", "`")
    key = ".".join(filter(None, (unknown[2], unknown[1])))
    known = _keys(Config)

    def likeness(other: str) -> float:
        pairs = (key.lower(), other), (unknown[1].lower(), other.rpartition(".")[2])
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return f"unknown key {key!r}; the nearest is {max(known, key=likeness)!r}"


def _keys(table: Any) -> list[str]:
    keys = []
    for entry in msgspec.structs.fields(table):
        keys.append(entry.name)
        if isinstance(entry.default, msgspec.Struct):
            keys += [f"{entry.name}.{key}" for key in _keys(entry.type)]
    return keys

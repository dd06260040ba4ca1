"""Every check, in the order in which one fault causes the next."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sigcapture.admin.doctor import usb
from sigcapture.admin.doctor.accounts import Account
from sigcapture.admin.doctor.daemon import DaemonCheck
from sigcapture.admin.doctor.findings import Finding, problem
from sigcapture.admin.doctor.serial import PortCheck, unconfigured_pads
from sigcapture.api.locations import SYSTEM_USER
from sigcapture.daemon.config import SYSTEM_CONFIG, Config, load_config
from sigcapture.errors import ConfigurationError
from sigcapture.transports.serial import port_and_profile
from sigcapture.transports.usb.discovery import discover, has_libusb


def check(
    socket: Path | None,
    config_file: Path | None,
    serial: Sequence[str],
    listen: float,
    say: Callable[[str], object],
) -> Iterator[Finding]:
    """Each of `serial` is PORT:PROFILE, or a bare port whose profile is to be found."""
    config = Config()
    try:
        config = load_config(config_file)
        ports: dict[str, str | None] = dict(config.serial_pads())
    except ConfigurationError as error:
        yield problem("configuration", str(error), "correct the file, and restart the daemon")
        ports = {}
    daemon = DaemonCheck(socket or config.socket_for_clients(), config)
    yield from daemon.findings(listen, say)

    account = Account.named(SYSTEM_USER) if daemon.is_service else Account.current()
    troubles = dict(daemon.health.problems) if daemon.health else {}
    connected = {os.path.realpath(device.id.removeprefix("serial:")) for device in daemon.devices}
    # The daemon may have been given its ports on its command line, or in a file that is root's.
    for port in (where for where in troubles if where.startswith("/")):
        ports.setdefault(port, None)
    config_ports = list(ports)
    if serial:
        ports = dict(map(port_and_profile, serial))
    for port, profile in ports.items():
        if os.path.realpath(port) in connected:
            continue
        if trouble := troubles.pop(port, None):
            yield problem(port, f"the daemon says: {trouble}", "see the next finding")
        try:
            yield from PortCheck(port, account, listen, say).findings(profile)
        except ConfigurationError as error:
            yield problem(
                port, str(error), f"sigcapture doctor --serial {port}  # finds the profile"
            )

    recognised = list(unconfigured_pads([*ports, *config_ports, *connected]))
    yield from recognised

    tablets = discover(config.usb) if config.usb.enabled else []
    if config.usb.enabled:
        yield from usb.findings(tablets, has_libusb(), account, daemon.devices, troubles)
    if not (ports or recognised or daemon.devices or any(found.wanted for found in tablets)):
        where = SYSTEM_CONFIG if daemon.is_service else "the configuration"
        text = f"no USB tablet is there to claim, and {where} names no serial port"
        yield problem("pads", text, "plug one in, or: sigcapture doctor --serial /dev/ttyS0")

"""Who is calling, from the socket's peer credentials."""

import grp
import os
import pwd
import socket
import struct
from array import array
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from sigcapture.config import AccessSettings
from sigcapture.errors import PermissionDenied

_SO_PEERGROUPS = 59
_CREDENTIALS = struct.Struct("iII")


class Role(IntEnum):
    STRANGER = 0
    USER = 1
    ADMIN = 2


@dataclass(frozen=True)
class Caller:
    pid: int
    uid: int
    name: str
    role: Role


class Access:
    def __init__(self, settings: AccessSettings) -> None:
        self._groups = {Role.USER: settings.users, Role.ADMIN: settings.admins}
        self._roles: dict[int, Role] = {}
        for role, name in self._groups.items():
            with suppress(KeyError):
                self._roles[grp.getgrnam(name).gr_gid] = role

    @property
    def socket_mode(self) -> int:
        """Private, unless there are groups to let in; a file's mode cannot name two groups."""
        return 0o666 if self._roles else 0o600

    def identify(self, peer: socket.socket) -> Caller:
        credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        pid, uid, gid = _CREDENTIALS.unpack(credentials)
        name = f"uid {uid}"
        with suppress(KeyError):
            name = pwd.getpwuid(uid).pw_name
        if uid in (0, os.geteuid()):
            return Caller(pid, uid, name, Role.ADMIN)
        try:
            groups = array("I", peer.getsockopt(socket.SOL_SOCKET, _SO_PEERGROUPS, 1024)).tolist()
        except OSError:  # More than the 256 groups that Python's buffer holds.
            groups = os.getgrouplist(name, gid)
        return Caller(
            pid, uid, name, max(self._roles.get(g, Role.STRANGER) for g in (gid, *groups))
        )

    def require(self, caller: Caller, role: Role, action: str) -> None:
        if caller.role < role:
            raise PermissionDenied(f"{action} needs membership of the group {self._groups[role]}")

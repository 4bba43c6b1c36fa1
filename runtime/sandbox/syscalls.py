"""The seccomp filter, for what namespaces and mounts do not separate."""

import errno
import struct
from typing import NamedTuple


class _Machine(NamedTuple):
    audit_arch: int
    socket: int
    socketpair: int
    ioctl: int
    clone: int
    forks: tuple[int, ...]
    keyring: tuple[int, ...]


MACHINES = {
    "x86_64": _Machine(
        0xC000003E, socket=41, socketpair=53, ioctl=16, clone=56, forks=(57, 58), keyring=(248, 249, 250)
    ),
    "aarch64": _Machine(0xC00000B7, socket=198, socketpair=199, ioctl=29, clone=220, forks=(), keyring=(217, 218, 219)),
}
_IO_URING, _CLONE3 = (425, 426, 427), 435
_X32_CALLS = 0x40000000
# AF_INET, AF_INET6 and AF_NETLINK end at the network namespace. A unix socket is reached through any mount,
# a read-only one too, and a vsock from anywhere.
_FAMILIES = (2, 10, 16)
# SOCK_STREAM and SOCK_SEQPACKET. One end of a datagram pair can still be aimed at a path.
_PAIRS, _TYPE_BITS = (1, 5), 0xF
_TYPING = (0x5412, 0x541C)  # TIOCSTI and TIOCLINUX put keystrokes into a terminal
_CLONE_THREAD = 0x10000

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCH, _FIRST, _SECOND = 0, 4, 16, 24  # offsets in struct seccomp_data

Step = tuple[int, int, int, int]
"""A classic BPF instruction: its code, how many steps to skip if true and if false, and its operand."""

_ALLOW: Step = (_RETURN, 0, 0, 0x7FFF0000)
_KILL: Step = (_RETURN, 0, 0, 0x80000000)
_REFUSE: Step = (_RETURN, 0, 0, 0x50000 | errno.EPERM)
_ABSENT: Step = (_RETURN, 0, 0, 0x50000 | errno.ENOSYS)


def seccomp_filter(machine: str, *, children: bool) -> bytes:
    calls = MACHINES[machine]
    rules: dict[int, list[Step]] = {
        calls.socket: [_load(_FIRST), *_among(_FAMILIES, _ALLOW), _REFUSE],
        calls.socketpair: [_load(_SECOND), (_AND, 0, 0, _TYPE_BITS), *_among(_PAIRS, _ALLOW), _REFUSE],
        calls.ioctl: [_load(_SECOND), *_among(_TYPING, _REFUSE), _ALLOW],
        # io_uring opens sockets past this filter, and the session keyring is inherited from the host.
        **{number: [_ABSENT] for number in (*_IO_URING, *calls.keyring)},
    }
    if not children:
        rules |= {number: [_REFUSE] for number in calls.forks}
        rules[calls.clone] = [_load(_FIRST), (_IF_ANY_BIT, 0, 1, _CLONE_THREAD), _ALLOW, _REFUSE]
        rules[_CLONE3] = [_ABSENT]  # its flags are in memory, out of a filter's sight; libc then uses clone
    steps = [_load(_ARCH), (_IF_EQUAL, 1, 0, calls.audit_arch), _KILL]
    steps += [_load(_NUMBER), (_IF_AT_LEAST, 0, 1, _X32_CALLS), _ABSENT]
    for number, rule in rules.items():
        steps += [(_IF_EQUAL, 0, len(rule), number), *rule]
    return b"".join(struct.pack("=HBBI", *step) for step in (*steps, _ALLOW))


def _load(offset: int) -> Step:
    return (_LOAD, 0, 0, offset)


def _among(values: tuple[int, ...], verdict: Step) -> list[Step]:
    return [step for value in values for step in ((_IF_EQUAL, 0, 1, value), verdict)]

"""Give up this process's rights for good, and become a command: `confine.py RULES COMMAND...`.

RULES is JSON, with the paths under "read" and "write", and the size of the "largest" file. This is
run as a script, because Landlock binds one thread, and importing the workbench may start others.

Linux confines it with Landlock (https://docs.kernel.org/userspace-api/landlock.html) and seccomp.
Unlike namespaces, these need no privilege, also on Ubuntu and inside a container. macOS confines
it with Seatbelt.
"""

import ctypes
import errno
import json
import os
import socket
import sys
from typing import Any

# Landlock guards the contents of files. These calls reach the network, or other programs' sockets,
# memory and keys. io_uring could make any of them without passing the filter.
_REFUSED = """socket connect io_uring_setup add_key keyctl request_key
    msgget msgsnd msgrcv msgctl semget semop semtimedop semctl shmget shmat shmctl mq_unlink"""
# Nor does it guard a file's mode or owner. Libraries set those in passing, as shutil.copy
# does, so these calls succeed and do nothing. Without the last two, no child can leave the process
# group, by which it is ended.
_IGNORED = """chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat
    setxattr lsetxattr fsetxattr setxattrat
    removexattr lremovexattr fremovexattr removexattrat setsid setpgid"""
# Every architecture has these numbers, and an older libseccomp does not know the names.
_NUMBERS = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466}
_SIGNALLING = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"
_GUARDS_TRUNCATION, _GUARDS_SIGNALS = 3, 6  # versions of Landlock, from Linux 6.2 and 6.12
_CAPABILITIES_V3 = 0x20080522  # linux/capability.h


def on_linux(read: list[str], write: list[str]) -> None:
    import landlockpy
    import pyseccomp

    version = landlockpy.abi_version()
    if not version:
        raise OSError("this kernel has no Landlock, which came with Linux 5.13, or it is off")
    _restrict_files(landlockpy, read, write)
    _restrict_calls(pyseccomp, version)
    # In a container we may well be root, whose capabilities would get round all this.
    header, nothing = (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None).capset(header, nothing):
        raise OSError("the process's capabilities could not be dropped")


def _restrict_files(landlock: Any, read: list[str], write: list[str]) -> None:
    access = landlock.AccessFS
    reading = access.READ_FILE | access.READ_DIR | access.EXECUTE
    of_a_file = access.READ_FILE | access.EXECUTE | access.WRITE_FILE
    of_a_file |= access.TRUNCATE | access.IOCTL_DEV
    with landlock.Ruleset(scoped=landlock.Scope.SIGNAL) as rules:
        for paths, rights in [(read, reading), (write, rules.handled_fs)]:
            for path in paths:
                rules.allow_path(path, rights if os.path.isdir(path) else rights & of_a_file)
        rules.restrict()


def _restrict_calls(seccomp: Any, landlock_version: int) -> None:
    calls = seccomp.SyscallFilter(seccomp.ALLOW)

    def answer(names: str, error: int, *conditions: Any) -> None:
        for name in names.split():
            calls.add_rule(seccomp.ERRNO(error), _NUMBERS.get(name, name), *conditions)

    answer(_REFUSED, errno.EACCES)
    answer(_IGNORED, 0)
    # So it is with its times, but Path.touch creates a file only if it cannot set them to "now".
    answer("utimensat", 0, seccomp.Arg(2, seccomp.NE, 0))
    answer("utimensat", errno.EACCES, seccomp.Arg(2, seccomp.EQ, 0))
    answer("utime utimes futimesat", errno.EACCES)
    # asyncio needs a pair of stream sockets. One of a pair of datagram sockets can send anywhere.
    datagrams = seccomp.Arg(1, seccomp.MASKED_EQ, socket.SOCK_DGRAM, socket.SOCK_DGRAM)
    answer("socketpair", errno.EACCES, datagrams)
    answer("prlimit64", errno.EPERM, seccomp.Arg(0, seccomp.NE, 0))  # of another process
    if landlock_version < _GUARDS_SIGNALS:
        answer(_SIGNALLING, errno.EPERM, seccomp.Arg(0, seccomp.NE, os.getpid()))
    if landlock_version < _GUARDS_TRUNCATION:
        answer("truncate", errno.EACCES)
        answer("openat2", errno.ENOSYS)  # its flags are out of the filter's sight
        for name, position in [("open", 1), ("openat", 2)]:
            for mode in (os.O_RDONLY, os.O_ACCMODE):  # with these, Landlock sees no write
                flags = os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC
                answer(name, errno.EACCES, seccomp.Arg(position, seccomp.MASKED_EQ, *flags))
    calls.load()


def on_macos(read: list[str], write: list[str]) -> None:
    import nono_py

    rules = nono_py.CapabilitySet()
    for paths, mode in [(read, nono_py.AccessMode.READ), (write, nono_py.AccessMode.READ_WRITE)]:
        for path in paths:
            (rules.allow_path if os.path.isdir(path) else rules.allow_file)(path, mode)
    rules.block_network()
    nono_py.apply(rules)


def main(rules: dict[str, Any], command: list[str]) -> None:
    confine = {"linux": on_linux, "darwin": on_macos}.get(sys.platform)
    if confine is None:
        raise OSError("there is one only for Linux and macOS")
    import resource

    read, write = ([p for p in rules[kind] if os.path.exists(p)] for kind in ("read", "write"))
    confine(read, write)
    for kind, most in [(resource.RLIMIT_FSIZE, rules["largest"]), (resource.RLIMIT_CORE, 0)]:
        present = resource.getrlimit(kind)[1]
        limit = most if present == resource.RLIM_INFINITY else min(most, present)
        resource.setrlimit(kind, (limit, limit))
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]), sys.argv[2:])
    except Exception as error:
        sys.exit(str(error))

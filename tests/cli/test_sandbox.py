"""What a confined command can and cannot do. Every file, socket and process here is the test's."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from workbench.cli.sandbox import confine
from workbench.cli.sandbox.processes import Limits
from workbench.cli.sandbox.running import Sandbox

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")

# Prints the statements that raised no OSError.
ATTEMPTS = """
import os, shutil, signal, socket, subprocess, sys
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print(statement)
    except OSError:
        pass
"""


def printed(sandbox, code, *words, cwd=None):
    with tempfile.TemporaryFile() as out:
        ending = sandbox.run([sys.executable, "-c", code, *words], cwd, stdout=out, stderr=out)
        out.seek(0)
        lines = out.read().decode().splitlines()
    assert ending.status == 0, lines
    return lines


@pytest.fixture
def folders(tmp_path):
    for name in ("read", "write", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    return {"readable": [tmp_path / "read"], "writable": [tmp_path / "write"]}


@pytest.fixture(params=["this kernel", pytest.param("the first Landlock", marks=on_linux)])
def kernel(request, monkeypatch, tmp_path):
    """The library is told that the kernel is old, and so asks no more than an old one gives."""
    if request.param == "the first Landlock":
        (tmp_path / "old.py").write_text(
            "import landlockpy, runpy\n"
            "landlockpy._syscall.abi_version = landlockpy.abi_version = lambda: 1\n"
            f"runpy.run_path({confine.__file__!r}, run_name='__main__')"
        )
        monkeypatch.setattr(confine, "__file__", str(tmp_path / "old.py"))


@pytest.mark.usefixtures("kernel")
def test_it_reads_and_writes_only_what_it_was_given(folders, tmp_path):
    allowed = [
        "open('read/file').read()",
        "shutil.copy2('read/file', 'write/copy')",
        "os.remove('write/file')",
        "import pathlib; pathlib.Path('write/touched').touch(); open('write/touched')",
        "open(os.path.expanduser('~/new'), 'w')",
        "import tempfile; tempfile.mkdtemp()",
        "import asyncio; asyncio.run(asyncio.sleep(0))",
        "import mimetypes; mimetypes.init()",
        "subprocess.run('cat read/file > /dev/null', shell=True, check=True)",
    ]
    refused = [
        "open('private/file').read()",
        "os.listdir('private')",
        "os.symlink('../private/file', 'write/link'); open('write/link').read()",
        "os.link('private/file', 'write/hard')",
        "os.rename('private/file', 'write/moved')",
        "open('read/file', 'a')",
        "open('read/new', 'w')",
        "os.open('read/file', os.O_RDONLY | os.O_TRUNC)",
        "os.truncate('private/file', 0)",
        "os.remove('private/file')",
    ]
    assert printed(Sandbox(**folders), ATTEMPTS, *allowed, *refused, cwd=tmp_path) == allowed
    assert [(tmp_path / n / "file").read_text() for n in ("read", "private")] == ["read", "private"]
    # Each attempt would have worked.
    unconfined = Sandbox(confined=False)
    for statement in refused:
        (tmp_path / "private/file").touch()
        (tmp_path / "write/link").unlink(missing_ok=True)
        assert printed(unconfined, ATTEMPTS, statement, cwd=tmp_path) == [statement]


@on_linux
def test_it_cannot_change_a_files_mode_or_times(folders, tmp_path):
    before = (tmp_path / "private/file").stat()
    attempts = ["os.chmod('private/file', 0)", "os.utime('private/file', (0, 0))"]
    attempts += ["os.utime('private/file')"]
    printed(Sandbox(**folders), ATTEMPTS, *attempts, cwd=tmp_path)
    assert (tmp_path / "private/file").stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.usefixtures("kernel")
def test_it_reaches_no_socket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server("stream", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind("datagrams")
        attempts = [
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "socket.socket(socket.AF_UNIX).connect('stream')",
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'datagrams')",
        ]
        assert printed(Sandbox(), ATTEMPTS, *attempts, cwd=tmp_path) == []
        assert printed(Sandbox(confined=False), ATTEMPTS, *attempts, cwd=tmp_path) == attempts


@on_linux
@pytest.mark.usefixtures("kernel")
def test_it_cannot_signal_or_read_another_process():
    other = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    attempts = [
        f"os.kill({other.pid}, signal.SIGCONT)",
        f"open('/proc/{other.pid}/environ').read()",
        f"open('/proc/{other.pid}/cmdline').read()",
        f"import resource; resource.prlimit({other.pid}, resource.RLIMIT_CORE, (0, 0))",
    ]
    try:
        assert printed(Sandbox(), ATTEMPTS, *attempts) == []
    finally:
        other.communicate(b"\n")


@on_linux
def test_root_keeps_no_capability():
    status = printed(Sandbox(), "print(open('/proc/self/status').read())")
    assert "CapPrm:\t0000000000000000" in status


@pytest.mark.parametrize("confined", [True, False])
def test_it_has_few_variables_and_a_home_that_is_thrown_away(confined, monkeypatch):
    monkeypatch.setenv("MADE_UP_TOKEN", "made-up")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    code = "import os\nfor name, value in os.environ.items(): print(name, value)"
    lines = printed(Sandbox(variables={"MINE": "1"}, confined=confined), code)
    seen = dict(line.split(" ", 1) for line in lines)
    assert (seen["MINE"], seen["NUMBA_NUM_THREADS"], seen.get("MADE_UP_TOKEN")) == ("1", "3", None)
    assert Path(seen["WORKBENCH_CACHE_DIR"]).parent == Path(seen["HOME"])
    assert not os.path.exists(seen["HOME"])


@on_linux
def test_a_child_that_asks_for_a_session_of_its_own_is_ended_too():
    code = "import subprocess; print(subprocess.Popen(['sleep', '60'], start_new_session=True).pid)"
    [pid] = printed(Sandbox(), code)
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_the_limits_hold_for_its_children_and_its_files():
    small = Sandbox(limits=Limits(seconds=60, gigabytes=0.1))
    hoard = "import os, time\nif not os.fork(): kept = b'x' * 200_000_000\ntime.sleep(60)"
    assert small.run([sys.executable, "-c", hoard]).how.endswith("0.1 GB of memory")
    assert printed(small, ATTEMPTS, "open('large', 'w').truncate(200_000_000)") == []


def test_it_says_how_the_command_ended():
    assert Sandbox().run([sys.executable, "-c", "exit(3)"]).status == 3
    assert Sandbox().run([sys.executable, "-c", "import os; os.abort()"]).status == -signal.SIGABRT

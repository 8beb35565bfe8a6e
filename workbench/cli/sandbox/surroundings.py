"""What every command in the sandbox is given, so that Python and the workbench can start."""

import mimetypes
import os
import site
import sys
import sysconfig
from pathlib import Path

import workbench

PACKAGE = Path(workbench.__file__).resolve().parent
DEVICES = [Path("/dev", name) for name in ("null", "zero", "random", "urandom")]

# Only these parts of a prefix, since people keep their own files in /usr/src or beside pyvenv.cfg.
_SOFTWARE = "bin sbin lib lib64 libexec include share etc/fonts pyvenv.cfg".split()
_SYSTEM = {
    # Not all of /proc, which shows other programs' command lines.
    "linux": """/proc/self /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system /sys/fs/cgroup
        /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd /etc/group /nix/store""",
    "darwin": """/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Fonts
        /private/var/db/dyld /private/var/db/timezone /private/var/select /private/etc/localtime
        /opt/homebrew/Cellar /opt/homebrew/opt /usr/local/Cellar /usr/local/opt""",
}
_INHERITED = """LANG LC_ALL LC_CTYPE TZ LD_LIBRARY_PATH SYSTEMROOT
    NUMBA_NUM_THREADS OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS""".split()


def readable() -> list[Path]:
    """Installed software, and no one's data."""
    prefixes = ["/", "/usr", "/usr/local", sys.prefix, sys.base_prefix]
    software = [Path(prefix, part) for prefix in prefixes for part in _SOFTWARE]
    python = [sysconfig.get_path("stdlib"), os.path.realpath(sys.executable), *_packages(sys.path)]
    # macOS keeps a framework's library at the top of the prefix, and Debian some Python in /etc.
    python += map(str, [*Path(sys.base_prefix).glob("Python*"), *Path("/etc").glob("python3*")])
    system = [*_SYSTEM.get(sys.platform, "").split(), *mimetypes.knownfiles]
    framework = [Path(sys.base_prefix, "Resources")] if sys.platform == "darwin" else []
    return [*software, *map(Path, [*python, *system]), *framework, PACKAGE]


def _packages(folders: list[str]) -> list[str]:
    """Other folders on Python's path, such as the current one or a clone, may hold anything."""
    return [each for each in folders if Path(each).name in ("site-packages", "dist-packages")]


def furnish(home: Path) -> dict[str, str]:
    """Make an empty folder a command's home, and return the command's variables."""
    temporary, modules = home / "tmp", home / "modules"
    temporary.mkdir()
    if os.name == "posix":  # to import the workbench from a clone, Python would list the clone
        modules.mkdir()
        (modules / PACKAGE.name).symlink_to(PACKAGE)
    else:
        modules = PACKAGE.parent
    packages = _packages(os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        **dict.fromkeys(["HOME", "USERPROFILE"], str(home)),
        **dict.fromkeys(["TMPDIR", "TEMP"], str(temporary)),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
        "PYTHONPATH": os.pathsep.join([str(modules), *map(os.path.abspath, packages)]),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
        "WORKBENCH_CACHE_DIR": str(home / "kernels"),
    }

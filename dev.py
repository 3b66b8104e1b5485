"""Set up this checkout and run it. Only Python 3.11 or newer is needed.

python dev.py demo [ARGUMENTS]    open napari on an analysed sample
python dev.py test [ARGUMENTS]    run the tests; the arguments go to pytest
"""

import hashlib
import os
import shutil
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")

# What Qt and OpenGL load on Linux, and the Debian or Ubuntu package that holds each.
LIBRARIES = {
    "EGL": "libegl1",
    "GL": "libgl1",
    "GLX_mesa": "libglx-mesa0",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "libfontconfig1",
    "glib-2.0": "libglib2.0-0",
    "gssapi_krb5": "libgssapi-krb5-2",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-randr": "libxcb-randr0",
    "xcb-shape": "libxcb-shape0",
    "xkbcommon-x11": "libxkbcommon-x11-0",
}
VIRTUAL_SCREEN = {"xvfb-run": "xvfb", "xauth": "xauth"}

ON_LINUX = sys.platform == "linux"
HEADLESS = ON_LINUX and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def demo(arguments):
    if not HEADLESS:  # with no screen, the demo writes files and needs no Qt
        install_system_packages({})
    install_project("gui")
    return subprocess.call([PROGRAMS / "infoflow", "demo", *arguments])


def test(arguments):
    if not install_system_packages(VIRTUAL_SCREEN if HEADLESS else {}):
        return 1
    install_project("test")
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]
    pytest = [PYTHON, "-m", "pytest", *arguments]
    return subprocess.call(screen + pytest if HEADLESS else pytest, cwd=ROOT)


def install_project(extra):
    """Install the checkout into .venv, unless that was done since pyproject.toml last changed."""
    stamp = VENV / f"installed-{extra}"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. The first time, this takes a few minutes.", flush=True)
    if not (PYTHON.exists() and shutil.which("pip", path=PROGRAMS)):
        run(
            [sys.executable, "-m", "venv", "--clear", VENV],
            "Python could not make an environment. On Debian or Ubuntu, install python3-venv.",
        )
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    run([*pip, "--editable", f".[{extra}]"], "The installation failed; pip's reason is above.")
    stamp.write_text(wanted)


def install_system_packages(programs):
    """Get the missing libraries and `programs` on Linux. If that fails, say what to install."""
    if not (missing := missing_packages(programs)):
        return True
    if shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
        print("Installing system packages:", *missing, flush=True)
        sudo = ["sudo"] if sys.stdin.isatty() else ["sudo", "--non-interactive"]
        apt = [*(sudo if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        subprocess.call([*apt, "-qq", "update"])
        subprocess.call([*apt, "-qq", "install", *missing], stdout=subprocess.DEVNULL)
    if missing := missing_packages(programs):
        print(
            "napari needs system packages that are missing. On Debian or Ubuntu, run\n"
            f"    sudo apt-get install {' '.join(missing)}\n"
            "On another Linux, install the packages that hold the same libraries.",
            file=sys.stderr,
        )
    return not missing


def missing_packages(programs):
    if not ON_LINUX:
        return []
    libraries = [package for name, package in LIBRARIES.items() if not find_library(name)]
    return libraries + [package for name, package in programs.items() if not shutil.which(name)]


def run(command, failure):
    if subprocess.call(command, cwd=ROOT):
        sys.exit(failure)


def main(command=None, *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"Python 3.11 or newer is needed, and this is {sys.version.split()[0]}."
    commands = {"demo": demo, "test": test}
    return commands[command](arguments) if command in commands else __doc__


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

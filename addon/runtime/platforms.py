"""Every way in which installing and running the server differs between systems."""

import platform
import re
import sys
from dataclasses import dataclass
from typing import NamedTuple

PYTHON = "3.11"
SUPPORTED = (
    "64-bit Windows 10 or later, a Mac with Apple silicon and macOS 14 or later, or 64-bit Linux"
    " on an Intel or AMD processor with glibc 2.28 or later"
)
_CREATE_NO_WINDOW = 0x08000000


class Machine(NamedTuple):
    system: str
    processor: str
    release: str  # The version of Windows, macOS or glibc.


@dataclass(frozen=True)
class Platform:
    name: str  # The value of `sys.platform`.
    processor: str
    oldest: tuple[int, ...]  # The release that torch's wheel needs.
    target: str  # uv's name for the platform.
    wheel_tags: tuple[str, ...]
    python_bytes: int  # The download of its own Python, as uv reports it.
    uv: str = "uv"
    interpreter: str = "bin/python"
    torch_is_cuda: bool = False  # Whether PyPI's torch is the CUDA build, of several GB.
    creation_flags: int = 0


WINDOWS = Platform(
    "win32",
    "amd64",
    (10,),
    "x86_64-pc-windows-msvc",
    ("win_amd64",),
    python_bytes=26_000_000,
    uv="uv.exe",
    interpreter="Scripts/python.exe",
    creation_flags=_CREATE_NO_WINDOW,
)
MACOS = Platform(
    "darwin",
    "arm64",
    (14,),
    "aarch64-apple-darwin",
    ("macosx_14_0_arm64",),
    python_bytes=25_000_000,
)
LINUX = Platform(
    "linux",
    "x86_64",
    (2, 28),
    "x86_64-manylinux_2_28",
    (*(f"manylinux_2_{minor}_x86_64" for minor in range(28, 4, -1)), "manylinux2014_x86_64"),
    python_bytes=31_000_000,
    torch_is_cuda=True,
)
PLATFORMS = WINDOWS, MACOS, LINUX


def this_machine() -> Machine:
    releases = {
        "win32": platform.version,
        "darwin": lambda: platform.mac_ver()[0],
        "linux": lambda: dict([platform.libc_ver()]).get("glibc", ""),
    }
    return Machine(sys.platform, platform.machine(), releases.get(sys.platform, str)())


def platform_of(machine: Machine) -> Platform | None:
    release = tuple(map(int, re.findall(r"\d+", machine.release)))
    for known in PLATFORMS:
        same = (known.name, known.processor) == (machine.system, machine.processor.lower())
        if same and release >= known.oldest:
            return known
    return None

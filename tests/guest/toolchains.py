#!/usr/bin/env python3
"""Builds the project with other compilers and C libraries, with warnings as errors.

usage: tests/guest/toolchains.py [NAME...]

Each toolchain is a root directory of unpacked Debian packages, in which make runs. The result is
in build/NAME. One that cannot be downloaded is a counted skip.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from guest import debian

TOOLS = "make ccache clang pkg-config dash coreutils sed grep".split()
LIBRARIES = """libc6-dev libdw-dev libelf-dev libtraceevent-dev libunwind-dev libncurses-dev
               libzstd-dev liblzma-dev zlib1g-dev libxxhash-dev libiberty-dev libdebuginfod-dev
               libbpf-dev libcmocka-dev""".split()
# The source appears at the same place as in the guest, and for every checkout.
ENTER = """cd "$0" && mount --rbind /dev dev && mount --rbind /proc proc &&
           mount --bind "$1" tpprof && shift && exec /usr/sbin/chroot . env -i PATH=/usr/bin \
           HOME=/ "$@" """


class BuildFailed(Exception):
    pass


@dataclass(frozen=True)
class Toolchain:
    name: str
    suites: tuple
    compiler: str
    packages: tuple
    architecture: str = "amd64"
    settings: tuple = ()
    left_out: tuple = ()  # packages that others depend on

    def all_packages(self):
        return [*TOOLS, *self.packages, *(f"{name}:{self.architecture}" for name in LIBRARIES)]

    def download(self, archive, root):
        archive.download_with_dependencies(*self.all_packages())
        archive.unpack(root, self.left_out)
        for name in ("dev", "proc", "tmp", "tpprof"):
            (root / name).mkdir(exist_ok=True)

    def run(self, *command):
        root = debian.cached(debian.name_for(f"toolchain-{self.name}", self.all_packages()),
                             self.suites, sorted({"amd64", self.architecture}), self.download)
        as_root = ["--map-root-user"] if os.geteuid() else []
        result = subprocess.run(["unshare", "--mount", *as_root, "sh", "-c", ENTER, root, ROOT,
                                 *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                stdin=subprocess.DEVNULL, text=True)
        if result.returncode:
            raise BuildFailed(f"with {self.name}, {command[0]} failed:\n{result.stdout}")

    def compile_bpf(self, build):
        """Its root has no clang, so this machine's does that. Returns what its make must keep."""
        if self.architecture != "arm64":
            return []
        objects = [f"{build}/bpf/{path.stem}" for path in ROOT.glob("lib/bpf/programs/*.bpf.c")]
        subprocess.run(["make", "-C", ROOT, "--silent", "--keep-going", f"BUILD={build}",
                        "BPF_MACHINE=aarch64", *objects], stdout=subprocess.DEVNULL)
        return [f"--old-file={name}" for name in objects if (ROOT / name).exists()]

    def build(self, *targets):
        """Returns the directory of the results."""
        build = f"build/{self.name}"
        self.run("make", "-C", "/tpprof", "--silent", "--keep-going", f"-j{os.cpu_count()}",
                 f"BUILD={build}", f"WORKLOAD_DIR={build}/workloads",
                 f"CC=ccache {self.compiler}", *self.settings, *self.compile_bpf(build), *targets)
        return ROOT / build


TOOLCHAINS = {toolchain.name: toolchain for toolchain in (
    Toolchain("arm64", ("bookworm",), "aarch64-linux-gnu-gcc", ("gcc-aarch64-linux-gnu",), "arm64",
              ("AR=aarch64-linux-gnu-ar",
               "PKG_CONFIG=env PKG_CONFIG_LIBDIR=/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config")),
    # gcc 10 gives this warning for designated initializers too, if they hold a compound literal.
    Toolchain("debian11", ("bullseye",), "gcc", ("gcc", "libipt-dev"),
              settings=("CPPFLAGS=-Wno-missing-field-initializers",)),
    # Debian builds no library for musl. So this shows that tpprof's own code compiles and links
    # with it, and the result cannot run.
    Toolchain("musl", ("bookworm",), "musl-gcc", ("gcc", "musl-tools", "libipt-dev"),
              settings=("CPPFLAGS=-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu",
                        "LDFLAGS=-L/usr/lib/x86_64-linux-musl -L/usr/lib/x86_64-linux-gnu "
                        "-Wl,--allow-shlib-undefined "  # these two are for libiberty.a
                        "-Wl,--defsym=__sprintf_chk=0,--defsym=__snprintf_chk=0"),
              left_out=("libc6-dev",)),
    Toolchain("gcc16", ("sid",), "gcc-16", ("gcc-16", "libipt-dev")),
)}


def verdict_on(toolchain):
    try:
        toolchain.build("WERROR=1", "all")
    except debian.Unavailable as reason:
        return "skipped", reason
    except BuildFailed as reason:
        return "failed", reason
    return "passed", ""


def main(names):
    if not set(names) <= set(TOOLCHAINS):
        sys.exit(f"{__doc__}\nThe names are: {' '.join(TOOLCHAINS)}")
    verdicts = Counter()
    for name in names or TOOLCHAINS:
        started = time.monotonic()
        verdict, reason = verdict_on(TOOLCHAINS[name])
        verdicts[verdict] += 1
        print(f"{verdict:7} {name:10} {time.monotonic() - started:6.1f} s  {reason}", flush=True)
    print(", ".join(f"{verdicts[kind]} {kind}" for kind in ("passed", "failed", "skipped")))
    return 1 if verdicts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

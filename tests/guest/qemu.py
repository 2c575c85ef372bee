#!/usr/bin/env python3
"""Runs a command as root under one of Debian's kernels in QEMU, in a copy of the build and tests.

usage: tests/guest/qemu.py [--kernel 5.10|6.1|6.12|newest|arm64] COMMAND...

The guest has no network and no disk. These variables change it:

  GUEST_FILES    more programs by name, and files or directories by path, which appear in /extra
  GUEST_MODULES  more modules by name, which appear in /modules
  GUEST_CPUS     the number of CPUs, instead of 2
  GUEST_APPEND   more for the kernel's command line, such as lockdown=confidentiality
  GUEST_KERNEL   a kernel image of your own, which gets no modules
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from guest import debian, initramfs, kernels, toolchains
from guest.debian import Unavailable, Unreachable

TIMEOUT = 1800
END_MARK = "guest command ended with status "
ARM64_USERLAND = """busybox-static dash bash coreutils util-linux mount strace python3 libc-bin
                    libgcc-s1 libpfm4 libbpf1""".split() + toolchains.LIBRARIES


class Failed(Exception):
    pass


class Panicked(Failed):
    """Its kernel crashed or locked up."""


class Native:
    """The guest runs this machine's own programs."""

    architecture = "x86_64"
    # With a thread for each CPU, QEMU now and then keeps running code that the kernel has patched,
    # as it does to switch a tracepoint on. The kernel then crashes or locks up.
    accelerator = "tcg,thread=single"
    options = ["-serial", "chardev:console", "-serial", "chardev:output"]
    # On a busy host the check of the timer fails, and the kernel would give up.
    append = "console=ttyS0 OUTPUT=/dev/ttyS1 no_timer_check"

    def userland(self):
        for program in ("/usr/bin/busybox", "/usr/bin/python3"):
            if not shutil.which(program):
                raise Unavailable(f"the guest needs {program}")
        return Path("/")

    def build(self):
        return ROOT / "build"


class Arm64:
    """The guest runs a cross build, and Debian's programs. It has a cycle counter."""

    architecture = "aarch64"
    accelerator = "tcg"
    # The real algorithm of pointer authentication is very slow to emulate. A PCI card is the
    # only second serial port that this machine can have.
    options = ["-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off",
               "-serial", "chardev:console", "-device", "pci-serial,chardev=output"]
    append = "console=ttyAMA0 OUTPUT=/dev/ttyS0"

    def download(self, archive, root):
        archive.download_with_dependencies(*ARM64_USERLAND)
        archive.unpack(root)
        # Bytecode suits any architecture, and compiling it under emulation would take minutes.
        library = root / "usr/lib" / (root / "usr/bin/python3").resolve().name
        subprocess.run(["/usr/bin/python3", "-m", "compileall", "-qq", library])

    def userland(self):
        name = debian.name_for("userland-arm64", ARM64_USERLAND)
        return debian.cached(name, ["bookworm"], ["arm64"], self.download).resolve()

    def build(self):
        try:
            return toolchains.TOOLCHAINS["arm64"].build("guest-programs")
        except toolchains.BuildFailed as reason:
            raise Failed(str(reason)) from None


def model_of(kernel):
    return Arm64() if kernel.architecture == "arm64" else Native()


def host_path(name, path):
    """The file that the guest with that kernel has at this path."""
    model = model_of(kernels.KERNELS[name])
    if path.startswith("/tpprof/build/"):
        return model.build() / path.removeprefix("/tpprof/build/")
    return model.userland() / path.lstrip("/")


def watched_lines(machine, patience, silent):
    """Kills the machine, and sets the event, if it gives no line for so many seconds."""
    while True:
        watchdog = threading.Timer(patience, lambda: (silent.set(), machine.kill()))
        watchdog.start()
        try:
            line = machine.stdout.readline()
        finally:
            watchdog.cancel()
        if not line:
            return
        yield line


def run(command, name=kernels.DEFAULT, patience=TIMEOUT):
    """Yields the lines of the command's standard output as they come. A guest that gives none for
    so many seconds, not even an empty one, counts as locked up."""
    kernel = kernels.KERNELS[name]
    model = model_of(kernel)
    emulator = f"qemu-system-{model.architecture}"
    if platform.machine() != "x86_64":
        raise Unavailable("the guest needs an x86-64 host")
    if not shutil.which(emulator):
        raise Unavailable(f"the guest needs {emulator}")
    own = os.environ.get("GUEST_KERNEL")
    vmlinuz, modules = (ROOT / own, {}) if own else (kernel.image(), kernel.modules())
    with tempfile.NamedTemporaryFile() as image, tempfile.NamedTemporaryFile() as console:
        initramfs.pack(image, command, model.architecture, model.userland(), model.build(), modules)
        argv = [emulator, "-accel", model.accelerator, "-nic", "none", "-m", "1536",
                "-smp", os.environ.get("GUEST_CPUS", "2"),
                "-display", "none", "-monitor", "none", "-no-reboot",
                "-chardev", f"file,id=console,path={console.name}", "-chardev", "stdio,id=output",
                *model.options, "-kernel", vmlinuz, "-initrd", image.name,
                "-append", f"{model.append} quiet mitigations=off cryptomgr.notests tpprof.guest "
                           "panic=-1 oops=panic softlockup_panic=1 "
                           + os.environ.get("GUEST_APPEND", "")]
        status, silent = None, threading.Event()
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              encoding="utf-8", errors="replace") as machine:
            try:
                for line in watched_lines(machine, patience, silent):
                    if line.startswith(END_MARK):
                        status = int(line.removeprefix(END_MARK))
                        break
                    if line.strip():
                        yield line.rstrip("\n")
            finally:
                machine.kill()
        if status != 0:
            messages = console.read().decode(errors="replace")
            _, panicked, cause = messages.partition("Kernel panic")
            ending = (f"panicked{cause.splitlines()[0]}" if panicked
                      else f"was silent for {patience} s" if silent.is_set()
                      else "did not finish" if status is None else f"ended with status {status}")
            kind = Panicked if silent.is_set() or panicked else Failed
            raise kind(f"the guest {ending}\n{messages[-6000:]}")


def main(arguments):
    name = kernels.DEFAULT
    if arguments[:1] == ["--kernel"] and arguments[1:]:
        _, name, *arguments = arguments
    if not arguments or name not in kernels.KERNELS:
        sys.exit(__doc__)
    try:
        for text in run(["sh", "-c", '"$@" 2>&1', "sh", *arguments], name):
            print(text, flush=True)
    except (Unavailable, Failed) as problem:
        sys.exit(str(problem))


if __name__ == "__main__":
    main(sys.argv[1:])

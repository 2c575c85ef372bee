#!/usr/bin/env python3
"""Runs a command as root under Debian's 6.1 kernel in QEMU, in a copy of the build and the tests.

usage: tests/guest/qemu.py COMMAND...

The guest has no network and no disk. GUEST_KERNEL=FILE boots another kernel; otherwise one is
downloaded, once, into ~/.cache/tpprof.
"""

import os
import platform
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tpprof")
TIMEOUT = 1800
END_MARK = "guest command ended with status "

# The real ones, so that tests meet the same programs as on the host. BusyBox supplies the rest.
PROGRAMS = """busybox sh bash python3 strace true false sleep cat ls dd echo env head yes timeout
              unshare mount umount taskset setpriv prlimit""".split()
MODULES = ("loop.ko", "dummy.ko")
UNUSED_PYTHON = re.compile(r"/(test|config-[^/]*|distutils|lib2to3|pydoc_data|ensurepip|venv|tkinter"
                           r"|idlelib|site-packages)/|_(ssl|sqlite3|dbm|tkinter|test\w*)\.|\.opt-")


class Unavailable(Exception):
    """This machine cannot run the guest."""


class Failed(Exception):
    pass


class Panicked(Failed):
    """Its kernel crashed or locked up."""


def output_of(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, check=True, **options).stdout


def download_kernel(destination):
    pattern = r"^linux-image-[0-9].*-cloud-amd64-unsigned$"
    listing = output_of("apt-cache", "search", "--names-only", pattern)
    names = sorted((line.split()[0] for line in listing.splitlines()),
                   key=lambda name: (name.startswith("linux-image-6.1."),
                                     [int(number) for number in re.findall(r"\d+", name)]))
    if not names:
        raise Unavailable("apt offers no Debian cloud kernel: set GUEST_KERNEL=FILE")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        print(f"downloading {names[-1]} into {destination}", file=sys.stderr)
        output_of("apt-get", "download", names[-1], cwd=work)
        output_of("dpkg-deb", "-x", next(work.glob("*.deb")), work / "package")
        (work / "kept").mkdir()
        next(work.glob("package/boot/vmlinuz-*")).rename(work / "kept/vmlinuz")
        for module in MODULES:
            for path in work.glob(f"package/**/{module}"):
                path.rename(work / "kept" / module)
        if not destination.exists():
            (work / "kept").rename(destination)


def find_kernel():
    if os.environ.get("GUEST_KERNEL"):
        return ROOT / os.environ["GUEST_KERNEL"]
    if not (CACHE / "kernel").exists():
        try:
            download_kernel(CACHE / "kernel")
        except (OSError, subprocess.CalledProcessError) as error:
            detail = getattr(error, "stderr", None) or error
            raise Unavailable(f"cannot download a kernel, so set GUEST_KERNEL: {detail}") from None
    return CACHE / "kernel/vmlinuz"


class Initramfs:
    """A cpio archive in the "newc" format."""

    def __init__(self, stream):
        self.stream, self.names, self.binaries = stream, {"/"}, []

    def add(self, name, mode, data=b"", mtime=0):
        name = Path(name)
        if str(name) in self.names:
            return
        if name.is_absolute():
            self.add(name.parent, stat.S_IFDIR | 0o755)
        self.names.add(str(name))
        encoded = bytes(name).lstrip(b"/") + b"\0"
        fields = (len(self.names), mode, 0, 0, 1, int(mtime), len(data), 0, 0, 0, 0, len(encoded), 0)
        for part in (b"070701" + b"%08x" * 13 % fields + encoded, data):
            self.stream.write(part + b"\0" * (-len(part) % 4))

    def copy(self, source, name=None):
        source = Path(source)
        data, status = source.read_bytes(), source.stat()
        self.add(name or source, stat.S_IFREG | 0o644 | status.st_mode & 0o111, data,
                 status.st_mtime)
        if data.startswith(b"\x7fELF"):
            self.binaries.append(source)

    def copy_libraries(self):
        listing = subprocess.run(["ldd", *self.binaries], capture_output=True, text=True).stdout
        # libc opens libgcc_s by itself, to end threads.
        paths = {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}
        paths |= {path.with_name("libgcc_s.so.1") for path in paths}
        for path in sorted(filter(Path.exists, paths)):
            real = path.resolve()
            self.copy(real)
            link = Path("/usr", *path.parts[2 if path.parts[1] == "usr" else 1:])
            self.add(link, stat.S_IFLNK | 0o777, bytes(real))

    def close(self):
        self.add("TRAILER!!!", 0)
        self.stream.flush()


def pack(stream, command, kernel):
    image = Initramfs(stream)
    for directory in ("bin", "sbin", "lib", "lib32", "lib64"):
        image.add(f"/usr/{directory}", stat.S_IFDIR | 0o755)
        image.add(f"/{directory}", stat.S_IFLNK | 0o777, f"usr/{directory}".encode())
    for program in PROGRAMS:
        if path := shutil.which(program, path="/usr/bin:/bin"):
            image.copy(path, f"/usr/bin/{program}")
    library = Path(output_of("/usr/bin/python3", "-c", "import os; print(os.__file__)")).parent
    for path in [*library.rglob("*"), *Path("/usr/lib/locale/C.utf8").rglob("*")]:
        if path.is_file() and not UNUSED_PYTHON.search(str(path)):
            image.copy(path)
    for module in MODULES:
        if kernel.with_name(module).exists():
            image.copy(kernel.with_name(module), f"/modules/{module}")
    for pattern in ("build/tpprof", "build/workloads/*", "build/tools/*", "tests/**/*"):
        for path in filter(Path.is_file, ROOT.glob(pattern)):
            image.copy(path, Path("/tpprof", path.relative_to(ROOT)))
    image.copy_libraries()
    image.copy(ROOT / "tests/guest/init", "/init")
    image.add("/command", stat.S_IFREG | 0o644, shlex.join(command).encode())
    image.close()


def run(command, patience=TIMEOUT):
    """Yields the lines of the command's standard output as they come. A guest that gives none for
    so many seconds counts as locked up."""
    if platform.machine() != "x86_64":
        raise Unavailable("the guest needs an x86-64 host")
    for program in ("qemu-system-x86_64", "busybox", "/usr/bin/python3"):
        if not shutil.which(program):
            raise Unavailable(f"the guest needs {program}")
    kernel = find_kernel()
    with tempfile.NamedTemporaryFile() as image, tempfile.NamedTemporaryFile() as console:
        pack(image, command, kernel)
        argv = ["qemu-system-x86_64", "-accel", "tcg", "-nic", "none", "-m", "1536", "-smp", "2",
                "-display", "none", "-monitor", "none", "-no-reboot",
                "-serial", f"file:{console.name}", "-serial", "stdio",
                "-kernel", kernel, "-initrd", image.name,
                "-append", "console=ttyS0 quiet mitigations=off tpprof.guest "
                           "panic=-1 oops=panic softlockup_panic=1"]
        status = None
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              encoding="utf-8", errors="replace") as machine:
            silent = threading.Event()

            def watch():
                timer = threading.Timer(patience, lambda: (silent.set(), machine.kill()))
                timer.start()
                return timer

            watchdog = watch()
            try:
                for line in machine.stdout:
                    watchdog.cancel()
                    watchdog = watch()
                    if line.startswith(END_MARK):
                        status = int(line.removeprefix(END_MARK))
                    elif line.strip():
                        yield line.rstrip("\n")
            finally:
                watchdog.cancel()
                machine.kill()
        if status != 0:
            ending = "did not finish" if status is None else f"ended with status {status}"
            ending = f"was silent for {patience} s" if silent.is_set() else ending
            messages = console.read().decode(errors="replace")
            kind = Panicked if silent.is_set() or "Kernel panic" in messages else Failed
            raise kind(f"the guest {ending}:\n{messages[-6000:]}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        for text in run(["sh", "-c", '"$@" 2>&1', "sh", *sys.argv[1:]]):
            print(text, flush=True)
    except (Unavailable, Failed) as problem:
        sys.exit(str(problem))

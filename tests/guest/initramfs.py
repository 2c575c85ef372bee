"""Packs the guest's only file system: the build, the tests, and the programs that they need."""

import os
import re
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The real ones, so that tests meet the same programs as on the host. BusyBox supplies the rest.
PROGRAMS = """busybox sh bash python3 strace true false sleep cat ls dd echo env head yes timeout
              unshare mount umount taskset setpriv prlimit""".split()
# No program names these: libc opens the first to end threads, and tpprof the others on first use.
OPENED_LIBRARIES = ("libgcc_s.so.1", "libbpf.so.1", "libpfm.so.4", "libZydis.so.4.0")
UNUSED_PYTHON = re.compile(r"/(test|config-[^/]*|distutils|lib2to3|pydoc_data|ensurepip|venv|tkinter"
                           r"|idlelib|site-packages)/|_(ssl|sqlite3|dbm|tkinter|test\w*)\.|\.opt-")


class Initramfs:
    """A cpio archive in the "newc" format. System files come from the userland, a root directory."""

    def __init__(self, stream, userland):
        self.stream, self.userland, self.names, self.binaries = stream, userland, {"/"}, []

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

    def link(self, name, target):
        self.add(name, stat.S_IFLNK | 0o777, os.fsencode(target))

    def name_of(self, system_file):
        return Path("/", system_file.relative_to(self.userland))

    def copy(self, source, name=None):
        name = name or self.name_of(source)
        if str(name) in self.names:
            return
        data, status = source.read_bytes(), source.stat()
        self.add(name, stat.S_IFREG | 0o644 | status.st_mode & 0o111, data, status.st_mtime)
        if data.startswith(b"\x7fELF"):
            self.binaries.append(source)

    def copy_libraries(self, architecture):
        """By readelf, since ldd cannot read the programs of another architecture."""
        directories = [self.userland / "usr" / name
                       for name in ("lib", "lib64", f"lib/{architecture}-linux-gnu")]
        names = set(OPENED_LIBRARIES)
        while self.binaries:
            listing = subprocess.run(["readelf", "--dynamic", "--wide", *self.binaries],
                                     capture_output=True, text=True).stdout
            names.update(re.findall(r"\(NEEDED\).*\[(.*)\]", listing))
            self.binaries = []
            for path in [directory / name for name in sorted(names) for directory in directories]:
                if path.exists():
                    self.copy(path.resolve())
                    self.link(self.name_of(path), self.name_of(path.resolve()))

    def close(self):
        self.add("TRAILER!!!", 0)
        self.stream.flush()


def files_in(path):
    return [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))


def pack(stream, command, architecture, userland, build, modules):
    image = Initramfs(stream, userland)
    for directory in ("bin", "sbin", "lib", "lib64"):
        image.add(f"/usr/{directory}", stat.S_IFDIR | 0o755)
        image.link(f"/{directory}", f"usr/{directory}")
    search_path = ":".join(str(userland / name) for name in ("usr/bin", "usr/sbin"))
    extras = os.environ.get("GUEST_FILES", "").split()
    for program in PROGRAMS + [extra for extra in extras if "/" not in extra]:
        if path := shutil.which(program, path=search_path):
            image.copy(Path(path))
    for extra in (Path(extra).absolute() for extra in extras if "/" in extra):
        for path in files_in(extra):
            image.copy(path, Path("/extra", path.relative_to(extra.parent)))
    python = (userland / "usr/bin/python3").resolve().name
    for directory in (python, "locale/C.utf8"):
        for path in files_in(userland / "usr/lib" / directory):
            if not UNUSED_PYTHON.search(str(image.name_of(path))):
                image.copy(path)
    for path in [build / "tpprof", *build.glob("workloads/*"), *build.glob("tools/*")]:
        image.copy(path, Path("/tpprof/build", path.relative_to(build)))
    for path in files_in(ROOT / "tests"):
        image.copy(path, Path("/tpprof", path.relative_to(ROOT)))
    image.copy_libraries(architecture)
    for name, data in modules.items():
        image.add(f"/modules/{name}.ko", stat.S_IFREG | 0o644, data)
    image.copy(ROOT / "tests/guest/init", "/init")
    image.add("/command", stat.S_IFREG | 0o644, shlex.join(command).encode())
    image.close()

"""Unpacks packages of any Debian suite and architecture into a cache, and installs nothing.

apt does the work, with its state in a directory of its own and the mirror that this machine uses.
The cache is ~/.cache/tpprof. Remove an entry to get newer packages.
"""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tpprof")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Unavailable(Exception):
    """This machine lacks something."""


class Unreachable(Unavailable):
    """The mirror does not give a suite or its packages."""


def output_of(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, check=True, **options).stdout


def mirror():
    known = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not known:
        raise Unavailable("apt knows no Debian mirror: run 'apt-get update'")
    return known[0]


class Archive:
    """The packages of some suites. The first of the architectures is the native one."""

    def __init__(self, directory, suites, architectures):
        self.downloads = directory / "downloads"
        (self.downloads / "partial").mkdir(parents=True)
        (directory / "lists/partial").mkdir(parents=True)
        (directory / "sources.list").write_text(
            "".join(f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n" for suite in suites))
        settings = {"Dir::State::lists": directory / "lists", "Dir::State::status": "/dev/null",
                    "Dir::Etc::sourcelist": directory / "sources.list", "Dir::Etc::sourceparts": "-",
                    "Dir::Cache": directory, "Dir::Cache::archives": self.downloads,
                    "Dir::Cache::pkgcache": "pkgcache.bin", "Debug::NoLocking": "true",
                    "APT::Architecture": architectures[0],
                    "APT::Architectures": ",".join(architectures), "Acquire::Languages": "none"}
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        self.apt("apt-get", "update", "--error-on=any")

    def apt(self, program, *arguments):
        return output_of(program, *self.options, *arguments, cwd=self.downloads)

    def dependencies(self, package):
        listing = self.apt("apt-cache", "depends", "--recurse", "--important", package)
        return [line for line in listing.splitlines() if line[0].isalnum()]

    def download(self, *packages):
        self.apt("apt-get", "download", *packages)

    def download_with_dependencies(self, *packages):
        self.apt("apt-get", "install", "--download-only", "--yes", "--no-install-recommends",
                 *packages)

    def unpack(self, root, left_out=()):
        """With /usr merged, and with links that stay inside the root."""
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for package in sorted(self.downloads.glob("*.deb")):
            if package.name.split("_")[0] in left_out:
                continue
            output_of("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink '
                      '--exclude=./usr/share/doc --exclude=./usr/share/locale', package, cwd=root)
        for link in filter(Path.is_symlink, list((root / "usr").rglob("*"))):
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


@contextlib.contextmanager
def locked(name):
    """Several checkouts can share the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def name_for(stem, packages):
    """A name in the cache that changes with the list of packages."""
    return f"{stem}-{zlib.crc32(' '.join(packages).encode()):08x}"


def cached(name, suites, architectures, fill):
    """The directory of this name in the cache. The first time, fill(archive, directory) makes it."""
    with locked(name):
        if (CACHE / name).exists():
            return CACHE / name
        if not shutil.which("apt-get"):
            raise Unavailable(f"{name} comes from Debian's packages, and needs apt")
        print(f"downloading {CACHE / name} from {suites[-1]}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            result = Path(work, "result")
            result.mkdir()
            os.chmod(work, 0o755)  # apt downloads as a user of its own
            try:
                fill(Archive(Path(work), suites, architectures), result)
            except subprocess.CalledProcessError as error:
                errors = [line for line in error.stderr.splitlines() if not line.startswith("W:")]
                raise Unreachable(f"cannot get {name} from {suites[-1]}: "
                                  + " ".join(errors[:2])) from None
            return result.rename(CACHE / name)

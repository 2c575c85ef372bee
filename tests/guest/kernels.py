"""The kernels that the guest can boot. Each is the cloud kernel of a Debian suite."""

import lzma
import os
import re
from dataclasses import dataclass

from guest import debian

# In the guest these are /modules/NAME.ko, and init loads the first two.
MODULES = ("loop", "dummy", "brd", "veth", "tun", "wp512")


@dataclass(frozen=True)
class Kernel:
    name: str
    suite: str
    architecture: str = "amd64"

    def download(self, archive, directory):
        needed = archive.dependencies(f"linux-image-cloud-{self.architecture}")
        archive.download(*(name for name in needed
                           if re.match(r"linux-(image|binary|modules)-\d", name)))
        archive.unpack(directory)

    def directory(self):
        return debian.cached(f"linux-{self.name}", [self.suite], [self.architecture], self.download)

    def image(self):
        directory = self.directory()
        return min([*directory.glob("boot/vmlinuz-*"), *directory.glob("usr/lib/modules/*/vmlinuz")])

    def modules(self):
        """The contents of each by its name, for those that this kernel has."""
        wanted = [*MODULES, *os.environ.get("GUEST_MODULES", "").split()]
        return {name: lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
                for path in (self.directory() / "usr/lib/modules").rglob("*.ko*")
                if (name := path.name.split(".")[0]) in wanted}


KERNELS = {kernel.name: kernel for kernel in (
    Kernel("arm64", "bookworm", "arm64"),  # the slowest starts first
    Kernel("5.10", "bullseye"),
    Kernel("6.1", "bookworm"),
    Kernel("6.12", "trixie"),
    Kernel("newest", "trixie-backports"),
)}
DEFAULT = "6.1"

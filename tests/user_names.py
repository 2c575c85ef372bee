"""Compares the names that tpprof gave to user code with llvm-symbolizer's.

The guest has no llvm-symbolizer. There a test leaves its names in self.user_names, and the runner
calls this on the host, with the host's copies of the same files.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

SYMBOLIZER = "llvm-symbolizer"


def is_available():
    return shutil.which(SYMBOLIZER)


def output_of(*argv, input=None):
    return subprocess.run(argv, input=input, capture_output=True, text=True).stdout


def link_addresses(path, offsets):
    loads = [[int(number, 16) for number in found] for found in re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+)", output_of("readelf", "--segments", "--wide", path))]
    return [next(offset - start + address for start, address, size in loads
                 if start <= offset < start + size) for offset in offsets]


def debug_file(path, directory):
    found = re.search(r"Build ID: (..)(\w+)", output_of("readelf", "--notes", path))
    debug = found and Path(directory, ".build-id", found[1], found[2] + ".debug")
    return debug if debug and debug.exists() else None


def symbols_of(path):
    """(address, name) for every alias, and the addresses of those that have a size."""
    rows = re.findall(r"\d+: (\w+) +(\w+) .* ([^ @\n]+)(?:@.*)?\n",
                      output_of("readelf", "--symbols", "--wide", path))
    return ({(int(address, 16), name) for address, _, name in rows},
            {int(address, 16) for address, size, _ in rows if size != "0"})


def compare_file(path, names, debug_directory):
    addresses = link_addresses(path, [offset for offset, _, _ in names])
    with_symbols = debug_file(path, debug_directory) or path
    aliases, sized = symbols_of(with_symbols)
    answers = output_of(SYMBOLIZER, "--output-style=JSON", "--no-demangle",
                        f"--debug-file-directory={debug_directory}", f"--obj={with_symbols}",
                        input="\n".join(map(hex, addresses))).splitlines()
    for address, (_, name, distance), answer in zip(addresses, names, answers, strict=True):
        theirs = json.loads(answer)["Symbol"][-1]
        start = int(theirs["StartAddress"] or "0", 16)
        # It stretches a symbol without a size over whatever follows, and knows no PLT entries.
        if not name or name.endswith("plt"):
            agrees = not start or start not in sized
        else:
            agrees = start == address - distance and (start, name) in aliases
        if not agrees:
            yield f"{path} at {address:#x}: {name}, but llvm has {theirs['FunctionName']}"


def disagreements(names, host_path=Path, debug_directory="/usr/lib/debug"):
    """names has for each path a list of [offset in the file, name or None, offset in that]."""
    return [problem for path, entries in names.items()
            for problem in compare_file(host_path(path), entries, debug_directory)]

"""Recordings of tests/workloads/export_scenes.c, each made once, for export and diff."""

import functools
import sys
from xml.etree import ElementTree

from harness import SHARED, TPPROF, run, workload

CALLS = "syscalls:getppid,syscalls:getuid,syscalls:chdir,syscalls:clock_nanosleep"
SVG = "{http://www.w3.org/2000/svg}"

# Thread names, and how each reads as text.
HOSTILE = {
    b"</script><img>": "</script><img>",
    b"]]><b>&lt;\"'": "]]><b>&lt;\"'",
    b"\x1b[2J\n\t;": r"\x1b[2J\n\t;",
    b"\xff\xc3(\xef\xbf\xbf": r"\xff\xc3(\xef\xbf\xbf",
    "日本語".encode(): "日本語",
}
HOSTILE_FUNCTION = "</script><b>]]>&amp;'x'"

ON_HOST = ("import os, socket, sys; socket.sethostname(sys.argv[1]); "
           "os.execv(sys.argv[2], sys.argv[2:])")


@functools.cache
def recording(*scene, options=("-e", CALLS), program=None, host=None):
    path = SHARED / f"{recording.cache_info().misses}.data"
    elsewhere = ["unshare", "--uts", sys.executable, "-c", ON_HOST, host] if host else []
    run(*elsewhere, TPPROF, "record", "-o", path, *options, "--",
        program or workload("export_scenes"), *scene)
    return path


def calls(first=30, second=70, **how):
    return recording("calls", first, second, **how)


def hostile():
    return recording("hostile", *HOSTILE)


def drawn_frames(path):
    """What a viewer without scripts shows: (title, percent from the left, row, width, style)."""
    graph = ElementTree.parse(path).find(f"{SVG}svg[@class='graph']")
    rows = sorted({int(box.get("y")) for box in graph})
    return [(box.find(SVG + "title").text, float(box.get("x")[:-1]), rows.index(int(box.get("y"))),
             float(box.get("width")[:-1]), box.get("class")) for box in graph]

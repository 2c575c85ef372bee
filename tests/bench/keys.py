"""The terminal UI: how long a key takes, from its byte going in to the screen's last coming out."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path

import inputs
from measure import TPPROF, Bench, Failure, seconds

QUIET = 0.4  # a screen that has not changed for this long is finished
PATIENCE = 120
DOWN, PAGE_DOWN, END = "\x1bOB", "\x1b[6~", "\x1bOF"

# Each must change the screen.
KEYS = (("functions: down", DOWN), ("functions: expand", "+"),
        ("open top-down", "2"), ("top-down: expand all", "E"), ("top-down: page", PAGE_DOWN),
        ("top-down: end", END), ("top-down: collapse all", "C"), ("search", "/step_3\r"),
        ("open bottom-up", "3"), ("bottom-up: expand all", "E"), ("open flame graph", "4"),
        ("open syscalls", "5"), ("open events", "6"), ("events: page", PAGE_DOWN),
        ("back to functions", "1"), ("functions: next match", "n"), ("zoom to a function", "\r"),
        ("source", "a"))


def settle(terminal: int, what: str, until: bytes = b"") -> float:
    """Reads until the screen rests, and returns when it last changed."""
    screen, changed = b"", 0.0
    while select.select([terminal], [], [], QUIET if screen and until in screen else PATIENCE)[0]:
        screen += os.read(terminal, 1 << 16)
        changed = time.perf_counter()
    if not screen or until not in screen:
        raise Failure(f"the screen did not answer to {what}")
    return changed


def press_keys(path: Path) -> dict[str, float]:
    terminal, other_end = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    process = subprocess.Popen([TPPROF, "report", "--tui", "-i", path], stdin=other_end,
                               stdout=other_end, stderr=other_end, start_new_session=True,
                               env={**os.environ, "TERM": "xterm-256color"})
    os.close(other_end)
    delays = {}
    try:
        settle(terminal, "its start", until=b"[Functions]")
        for name, key in KEYS:
            pressed = time.perf_counter()
            os.write(terminal, key.encode())
            delays[name] = settle(terminal, name) - pressed
    except OSError as error:
        raise Failure(f"the terminal UI ended early: {error}") from None
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
    return delays


def key_delays(bench: Bench) -> None:
    path = inputs.distinct_stacks_file(bench, 100_000)
    rounds = [press_keys(path) for _ in range(bench.runs)]
    delays = {name: statistics.median(one[name] for one in rounds) for name, _ in KEYS}
    slowest = max(delays, key=lambda name: delays[name])
    bench.add("a key, 100,000 stacks: median", seconds(statistics.median(delays.values())))
    for name, delay in delays.items():
        if name == slowest or delay >= 0.05:
            bench.add(f"a key, 100,000 stacks: {name}", seconds(delay), goal="under 50 ms",
                      met=delay < 0.05)

"""What trace --args costs a program. Its BPF program runs for every task, so this uses the guest."""

import json
import statistics

from measure import ROOT, Bench, require_equal, run, seconds

# Every call has something to copy, as few real programs' calls do.
WORK = """import os, sys, time
began = time.monotonic()
for _ in range(int(sys.argv[1])):
    fd = os.open("/etc/passwd", os.O_RDONLY); os.fstat(fd); os.read(fd, 100); os.close(fd)
print(time.monotonic() - began)"""
IN_GUEST = """import json, subprocess, sys
work, loops, runs = sys.argv[1:]
tracers = {"tpprof": "tpprof trace --args", "trace": "tpprof trace", "strace -f": "strace -f"}
for _ in range(int(runs)):
    for name, tracer in tracers.items():
        elapsed = subprocess.run([*tracer.split(), "-o", "/tmp/out", "python3", "-ISc", work, loops],
                                 capture_output=True, check=True).stdout
        print(json.dumps([name, float(elapsed), open("/tmp/out").read().count('"root:x:')]))"""


def trace_args(bench: Bench) -> None:
    loops = bench.scaled(3000)
    result = run([ROOT / "tests/guest/qemu.py", "--kernel", "6.1", "python3", "-c", IN_GUEST, WORK,
                  loops, bench.runs])
    rounds = [json.loads(line) for line in result.stdout.read_text().splitlines()]
    cost = {name: statistics.median(one[1] for one in rounds if one[0] == name) / (4 * loops)
            for name in ("tpprof", "trace", "strace -f")}
    require_equal("reads with their data", min(one[2] for one in rounds if one[0] != "trace"), loops)
    job = "trace --args, emulated: a call"
    bench.add_ratios(job, {name: cost[name] for name in ("tpprof", "strace -f")}, seconds, 5)
    bench.add_ratios(job, {name: cost[name] for name in ("tpprof", "trace")}, seconds, 1 / 1.15)

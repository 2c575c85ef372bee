"""What a probed function costs a call. bpftrace attaches BPF to tracepoints, so it runs in the guest."""

import json
import re
import statistics
from collections.abc import Mapping
from pathlib import Path

from measure import ROOT, TPPROF, Bench, Command, require_equal, run, seconds

# It prints the seconds that a call took, so that no tool's start is counted.
SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static volatile long sink;
__attribute__((noinline)) long step(long n) { return sink += n; }
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
int main(int count, char **words) {
    long calls = atol(words[1]);
    double began = now();
    for (long i = 0; i < calls; i++) step(i);
    return printf("cost %.12f\\n", (now() - began) / calls) < 0;
}
"""
IN_GUEST = """import json, subprocess, sys
calls, runs = sys.argv[1:]
counters = {"tpprof": ["tpprof", "stat", "-x,", "-e", "func:step", "/extra/calling", calls],
            "bpftrace": ["bpftrace", "-e", "uprobe:/extra/calling:step { @ = count() }",
                         "-c", "/extra/calling " + calls]}
for _ in range(int(runs)):
    for name, command in counters.items():
        print(json.dumps([name, subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)]))"""


def build_program() -> Path:
    Path("calling.c").write_text(SOURCE)
    run(["gcc", "-O0", "-g", "-o", "calling", "calling.c"])
    return Path("calling").absolute()


def number_in(pattern: str, text: str) -> float:
    found = re.search(pattern, text, re.M)
    return float(found[1]) if found else 0


def cost_in(output: str) -> float:
    return number_in(r"^cost (\S+)", output)


def time_calls(bench: Bench) -> None:
    program, calls = build_program(), bench.scaled(30_000)
    tools: Mapping[str, Command] = {
        "tpprof": [TPPROF, "trace", "-s", "--json", "-o", "tpprof.log", "-e", "func:step"],
        "ltrace": ["ltrace", "-c", "-L", "-x", "step", "-o", "ltrace.log"],
        "uftrace": ["uftrace", "record", "--no-libcall", "--no-event", "-P", "step"]}
    costs: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(bench.runs):
        for name, tool in tools.items():
            costs[name].append(cost_in(run([*tool, program, calls]).stdout.read_text()))
    [row] = json.loads(Path("tpprof.log").read_text())["functions"]
    require_equal("calls", row["calls"], calls)
    for name, summary in (("ltrace", Path("ltrace.log")), ("uftrace", run(["uftrace", "report"]).stdout)):
        require_equal(f"calls under {name}", calls, number_in(r"(\d+) +step$", summary.read_text()))
    bench.add_ratios("a function's entry and return",
                     {name: statistics.median(each) for name, each in costs.items()}, seconds, 4)


def count_calls(bench: Bench) -> None:
    program, calls = build_program(), bench.scaled(50_000)
    result = run(["env", f"GUEST_FILES=bpftrace {program}", ROOT / "tests/guest/qemu.py", "--kernel",
                  "6.1", "python3", "-c", IN_GUEST, calls, bench.runs])
    rounds = [json.loads(line) for line in result.stdout.read_text().splitlines()]
    cost = {}
    for name, count in (("tpprof", r"^(\d+),,func:step"), ("bpftrace", r"^@: (\d+)")):
        outputs = [output for tool, output in rounds if tool == name]
        require_equal(f"calls counted by {name}", {number_in(count, one) for one in outputs}, {calls})
        cost[name] = statistics.median(map(cost_in, outputs))
    bench.add_ratios("counting a function, emulated: a call", cost, seconds, 1 / 1.1)

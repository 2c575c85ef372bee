"""What wake-ups cost the program, and what the critical path costs the reader."""

import statistics

import inputs
from measure import MEMORY, ROOT, TPPROF, WALL, Bench, Command, require_equal, run, seconds

PING_PONG = ROOT / "build/workloads/ping_pong"
WALL_RECORDER = (TPPROF, "record", "--wall", "-m", "64M")


def wakeups(bench: Bench) -> None:
    """--wall cannot leave its wake-ups out, so their event is also measured alone."""
    work = (PING_PONG, bench.scaled(30_000))
    waking = (TPPROF, "record", "-e", "sched:sched_waking", "--call-graph", "fp")
    commands: dict[str, Command] = {
        "untraced": work,
        "wake-ups": (*waking, "-o", "recorded.data", *work),
        "wall": (*WALL_RECORDER, "-o", "recorded.data", *work)}
    rounds = [{name: int(run(command).stdout.read_text()) / 1e9 for name, command in commands.items()}
              for _ in range(bench.runs)]
    cost = {name: statistics.median(one[name] for one in rounds) for name in commands}
    added = cost["wake-ups"] - cost["untraced"]
    bench.add("a switch: added by its wake-up", seconds(added), "an untraced switch",
              seconds(cost["untraced"]), goal="0.8 of that", met=added <= 0.8 * cost["untraced"])
    bench.add("a switch and its two syscalls, under --wall", seconds(cost["wall"]))


def critical_path(bench: Bench) -> None:
    path = inputs.recording(bench, "switches", WALL_RECORDER,
                            lambda: (PING_PONG, bench.scaled(100_000)))
    plain = (TPPROF, "report", "--stdio", "-i", path)
    results = bench.in_turn({"tpprof": (*plain, "--critical-path"), "plain report": plain})
    folded = run([TPPROF, "report", "--folded", "--critical-path", "-i", path]).stdout.read_text()
    require_equal("the path's total", sum(int(line.split()[-1]) for line in folded.splitlines()),
                  run([TPPROF, "why", "--json", "-i", path]).json()["elapsed"])
    bench.compare("critical path", results, WALL, 1 / 2)
    bench.compare("critical path: peak memory", results, MEMORY)

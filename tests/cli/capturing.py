"""What the tests of stat, record and doctor share."""

import contextlib
import os
import subprocess
from collections import Counter
from pathlib import Path

from harness import TPPROF, TRACEFS, finish, start, tpprof, wait_until, workload

ENTER, EXIT = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def counted(*steps):
    return [workload("counted"), *steps]


def threads_of(process):
    return sorted(map(int, os.listdir(f"/proc/{process.pid}/task")))


def is_reading(tid):
    """Whether the thread is asleep in a syscall on descriptor 0, for one byte."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{tid}/syscall").read_text().split()[1:4:2] == ["0x0", "0x1"]
    return False


def start_waiting(*before, then=(), threads=1):
    """Starts the workload, and returns once that many of its threads are asleep in read()."""
    process = start(*counted(*before, "ready", "wait", *then), stdin=subprocess.PIPE)
    for _ in range(threads):
        process.stdout.readline()
    wait_until(lambda: threads <= sum(map(is_reading, threads_of(process))), "threads to block")
    return process


def release(process):
    """Lets every thread of start_waiting() go on, and waits for the end."""
    finish(process, input="")


def attach(*arguments, **options):
    """Starts tpprof on a running target, and returns once it is measuring.

    Beside such a target a command only marks the time, and starts when the events are on."""
    process = start(TPPROF, *arguments, "--", "sh", "-c", "echo; read line; exit 0",
                    stdin=subprocess.PIPE, **options)
    if not process.stdout.readline():
        finish(process)
    return process


def detach(process, **options):
    return finish(process, input="", **options)


def counts_of(result):
    """By event, from stat --json."""
    counts = Counter()
    for row in result.json_lines("stderr"):
        counts[row["event"]] += row["count"] or 0
    return dict(counts)


def stat(*arguments, **options):
    return counts_of(tpprof("stat", "--json", *arguments, **options))


def report(path="perf.data", **options):
    return tpprof("report", "--json", "-i", path, **options).json()


def samples_in(summary):
    return {event["name"]: event["samples"] for event in summary["events"] if event["samples"]}


def samples(path="perf.data"):
    return tpprof("script", "--json", "-i", path).json_lines()


def frames(sample):
    return [frame["sym"] for frame in sample["stack"]]


def folded(*arguments):
    lines = tpprof("report", "--folded", *arguments).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def weight_under(stacks, function):
    return sum(weight for stack, weight in stacks.items() if function in stack.split(";"))


def without_tracefs(*argv):
    """The command line, in a mount namespace from which tracefs is gone."""
    return ["unshare", "-m", "sh", "-c", 'umount -a -t tracefs && exec "$@"', "sh", *argv]


def readable_tracefs(*events):
    """An environment in which an ordinary user finds these events, in a copy of tracefs."""
    for event in events:
        source = TRACEFS / "events" / event.replace(":", "/")
        copy = Path("sysfs/kernel/tracing/events", event.replace(":", "/"))
        copy.mkdir(parents=True)
        for name in ("id", "format"):
            (copy / name).write_text((source / name).read_text())
    return {"TPPROF_SYSFS": Path("sysfs").resolve()}


@contextlib.contextmanager
def cpu_offline(cpu):
    switch = Path(f"/sys/devices/system/cpu/cpu{cpu}/online")
    switch.write_text("0")
    try:
        yield
    finally:
        switch.write_text("1")


@contextlib.contextmanager
def cgroup_of(process):
    """Moves the process to a new cgroup, and gives its name. The process must end meanwhile."""
    path = Path(f"/sys/fs/cgroup/test-{os.getpid()}-{process.pid}")
    # Until some controller is enabled, a new cgroup does not get the perf_event one.
    path.with_name("cgroup.subtree_control").write_text("+pids")
    path.mkdir()
    (path / "cgroup.procs").write_text(str(process.pid))
    yield path.name
    path.rmdir()

"""The cheaper plans that record takes when descriptors run short, and signals under a stall."""

import os
import signal
from pathlib import Path

from capturing import attach, counted, detach, release, report, samples, start_waiting, threads_of
from harness import TPPROF, TestCase, guest_only, main, needs_tracefs, start, wait_until

THREADS = 40
CPUS = os.cpu_count()
THREE_CALLS = "syscalls:getppid,syscalls:write,syscalls:getpid"
ANY_TASK = ["perfmon", "dac_read_search", "sys_ptrace", "ipc_lock"]


def calls_of(name):
    return sum(row["calls"] for row in report()["syscalls"] if row["name"] == name)


@guest_only
class CheaperPlans(TestCase):
    def record(self, *arguments, limit, then, only_last_thread=False):
        """An outsider makes the same calls meanwhile. Returns the target and the warnings."""
        target, outsider = (start_waiting(f"threads={threads - 1}", then=then, threads=threads)
                            for threads in (THREADS, 1))
        chosen = ("-t", ",".join(map(str, threads_of(target)[1:]))) if only_last_thread else (
            "-p", target.pid)
        recorder = attach("record", "--call-graph", "none", *arguments, *chosen,
                          limits={"NOFILE": limit}, capabilities=ANY_TASK)
        release(outsider)
        release(target)
        return target, detach(recorder).stderr

    def test_a_few_calls_share_the_raw_pair(self):
        _, warnings = self.record("-e", THREE_CALLS, limit=4 * THREADS * CPUS, then=["getppid=5"])
        self.assertIn("through raw_syscalls", warnings)
        self.assertEqual(calls_of("getppid"), 5 * THREADS)

    def test_whole_cpus_keep_only_the_target_and_its_children(self):
        _, warnings = self.record("-e", THREE_CALLS, limit=2 * THREADS * CPUS,
                                  then=["sleep=100", "children=1", "getppid=5"])
        self.assertIn("on whole CPUs", warnings)
        self.assertEqual(calls_of("getppid"), 2 * 5 * THREADS)

    def test_whole_cpus_keep_only_the_chosen_threads(self):
        self.record("-e", THREE_CALLS, limit=2 * THREADS * CPUS, then=["getppid=5"],
                    only_last_thread=True)
        self.assertEqual(calls_of("getppid"), 5 * (THREADS - 1))

    def test_wall_on_whole_cpus(self):
        target, warnings = self.record("--wall", limit=2 * THREADS * CPUS, then=["sleep=20"])
        self.assertIn("on whole CPUs", warnings)
        self.assertEqual({sample["pid"] for sample in samples()}, {target.pid})
        self.assertEqual(len(report()["threads"]), THREADS)


@needs_tracefs  # not in the guests: Linux 5.10 does not tell where a task waits
class StalledOutput(TestCase):
    def test_a_second_signal_reaches_the_command(self):
        recorder = start(TPPROF, "record", "-o", "-", "--no-compress", "-e", "syscalls:getppid",
                         *counted("getppid=5000", "ready", "sleep=1000000"), binary=True)
        while recorder.stderr.readline().startswith(b"tpprof"):
            pass
        task = Path(f"/proc/{recorder.pid}/task/{recorder.pid}")
        command = Path("/proc", (task / "children").read_text().split()[0], "stat")
        wait_until(lambda: "pipe_write" in (task / "wchan").read_text(), "the pipe to be full")
        recorder.send_signal(signal.SIGINT)
        recorder.send_signal(signal.SIGTERM)
        wait_until(lambda: not command.exists() or ") Z" in command.read_text(), "its end", 30)


if __name__ == "__main__":
    main()

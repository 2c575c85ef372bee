"""tpprof itself inside a time or pid namespace."""

import subprocess
import time
from collections import Counter

from capturing import ENTER, counted, detach, folded, frames, release, report, samples
from capturing import start_waiting
from harness import TPPROF, TestCase, guest_only, live, main, run, start, tpprof

SMALL = ("-m", "1M", "--queue-size", "4M")


def traced_calls():
    return tpprof("trace", "--json", "-i", "perf.data", "-o", "-").json_lines()


@live
class TimeNamespace(TestCase):
    def shifts(self):
        """Ahead of the kernel's clock, behind it, and a namespace that tpprof has not entered."""
        behind = int(time.monotonic() / 2)
        return [["unshare", "-T", f"--monotonic={seconds}", *fork]
                for seconds, fork in ((100000, ["-f"]), (-behind, ["-f"]), (5000, []))]

    def test_wait_lasts_as_long_as_the_recording(self):
        target = start_waiting()
        for shift in self.shifts():
            began = time.monotonic()
            run(*shift, TPPROF, "record", *SMALL, "--off-cpu", "-p", target.pid, "--duration", "100ms")
            elapsed = time.monotonic() - began
            (stack, waited), = folded().items()
            self.assertIn("step_wait", stack)
            self.assertTrue(0.09 < waited / 1e9 < elapsed, (shift, waited))

    def test_calls_are_paired_and_dated(self):
        for shift in self.shifts():
            began = time.monotonic_ns()
            run(*shift, TPPROF, "record", *SMALL, "-e", "syscalls:getppid", *counted("getppid=3"))
            calls = traced_calls()
            self.assertEqual(len(calls), 3)
            self.assertTrue(began < samples()[0]["time"] < time.monotonic_ns())
            self.assertEqual(report()["quality"]["unpaired"], 0)


@live
class PidNamespace(TestCase):
    def test_proc_of_the_outer_namespace_is_not_believed(self):
        script = 'echo | { "$@" >ready & }; until [ -s ready ]; do sleep 0.01; done; ' \
                 '"$0" record -m 1M --off-cpu -p 1 --with-children --duration 100ms; ls /proc/$$/task'
        run("unshare", "-pf", "sh", "-c", script, TPPROF, *counted("ready", "sleep=100000"))
        self.assertEqual([stack.split(";")[0] for stack in folded() if "step_sleep" in stack],
                         ["counted"])

    @guest_only
    def test_outsiders_are_kept_apart(self):
        outsiders = [start_waiting(then=("getppid=4",)) for _ in range(2)]
        recording = start("unshare", "-pf", "--mount-proc", TPPROF, "record", *SMALL, "-a",
                          "-e", "syscalls:getppid", "--", *counted("getppid=3", "ready", "wait"),
                          stdin=subprocess.PIPE)
        recording.stdout.readline()
        for outsider in outsiders:
            release(outsider)
        self.assertIn("inside a pid namespace", detach(recording).stderr)
        self.assertEqual(Counter((sample["comm"], sample["tid"] < 0, "main" in frames(sample))
                                 for sample in samples() if sample["event"] == ENTER),
                         {("counted", False, True): 3, ("[outside]", True, False): 8})
        self.assertEqual(report()["quality"]["outside_samples"], 16)
        calls = traced_calls()
        self.assertEqual([call["comm"] for call in calls if call.get("duration")], ["counted"] * 3)


if __name__ == "__main__":
    main()

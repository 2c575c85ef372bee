"""Work that a recording does not hold is never passed over in silence."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

from capturing import ENTER, attach, counted, detach, frames, is_reading, release, report
from capturing import samples, samples_in, start_waiting, counts_of
from harness import (TPPROF, TestCase, compile_program, finish, host_only, live, main, run,
                     skip_optional, start, tpprof, unless_stalled, wait_until, workload)

BRIEF_THREADS = """
#include <pthread.h>
static void *work(void *unused) { for (volatile int i = 0; i < 200000; i++); return unused; }
int main(void) {
    for (int round = 0; round < 40; round++) {
        pthread_t threads[25];
        for (int i = 0; i < 25; i++) pthread_create(&threads[i], 0, work, 0);
        for (int i = 0; i < 25; i++) pthread_join(threads[i], 0);
    }
}
"""


class Account(TestCase):
    def assert_shown_everywhere(self, words, path="perf.data"):
        self.assertFalse(report(path)["quality"]["complete"])
        text = tpprof("report", "--stdio", "-i", path).stdout
        self.assertIn("Quality: INCOMPLETE", text)
        self.assertIn(words, text)
        self.assertIn(words, tpprof("script", "-G", "-i", path).stderr)
        self.assertIn(words, tpprof("export", "--format", "html", "-o", "-", "-i", path).stdout)


@live
@host_only
class LostMappings(Account):
    ROUNDS = 5000
    CALLERS = {ENTER: "in_getppid", "syscalls:sys_enter_getuid": "in_getuid"}

    def start_recorder(self, size):
        # Frame pointers make samples small enough for all to fit, but skip libc's direct caller.
        libraries = [compile_program(
            f"#include <unistd.h>\nstatic void inner(void) {{ {call}(); }}\n"
            f"void in_{call}(void) {{ inner(); }}\nvoid call(void) {{ in_{call}(); }}\n",
            "-shared", "-fPIC", output=f"{call}.so") for call in ("getppid", "getuid")]
        recorder = start(TPPROF, "record", "-m", size, "--call-graph", "fp,4",
                         "-e", ",".join(self.CALLERS), "taskset", "-c", min(os.sched_getaffinity(0)),
                         workload("alternating_libraries"), *libraries, self.ROUNDS,
                         stdin=subprocess.PIPE)
        recorder.stdout.readline()
        return recorder

    def go_round(self, recorder):
        recorder.stdin.write("x")
        recorder.stdin.flush()
        recorder.stdout.readline()

    def go_round_unwatched(self, recorder):
        os.kill(recorder.pid, signal.SIGSTOP)
        self.go_round(recorder)
        os.kill(recorder.pid, signal.SIGCONT)

    def named_callers(self, found):
        """How many calls have their library's name. None may have the other's."""
        names = Counter((sample["event"], frame) for sample in found for frame in frames(sample)
                        if frame in self.CALLERS.values())
        self.assertLessEqual(set(names), set(self.CALLERS.items()))
        return sum(names.values())

    def test_no_call_gets_the_other_name_and_the_remedy_works(self):
        recorder = self.start_recorder("2M")
        self.go_round_unwatched(recorder)
        advice = re.search(r"records of mappings .* use -m (\w+)", finish(recorder, input="").stderr)
        found, lost = samples(), report()["quality"]["lost_sideband"]
        self.assertEqual(len(found), 2 * self.ROUNDS)
        self.assertGreater(self.named_callers(found), 0)
        self.assertEqual({frames(sample)[0] for sample in found[-100:]}, {"[unknown]"})
        self.assert_shown_everywhere(f"{lost:,} mapping records lost")
        self.assertIn(f"INCOMPLETE, {lost:,} lost", tpprof("report", "--stdio").stdout)

        recorder = self.start_recorder(advice[1])
        self.go_round_unwatched(recorder)
        finish(recorder, input="")
        self.assertEqual(self.named_callers(samples()), 2 * self.ROUNDS)
        self.assertTrue(report()["quality"]["complete"])

    def test_names_come_back_after_the_loss(self):
        recorder = self.start_recorder("2M")
        self.go_round_unwatched(recorder)
        wait_until(lambda: Path("perf.data").exists() and report()["quality"]["lost_sideband"],
                   "the loss to reach the file")
        self.go_round(recorder)
        finish(recorder, input="")
        found = samples()
        self.assertLess(self.named_callers(found), len(found))
        self.assertEqual(self.named_callers(found[-100:]), 100)
        self.assertEqual({frames(sample)[0] for sample in found[-100:]}, {"getppid", "getuid"})


@live
class Children(Account):
    def start_family(self):
        """A shell, its child, and two children of that. Each of the three makes five calls."""
        family = start("sh", "-c", '"$@"; true', "sh",
                       *counted("children=2", "ready", "wait", "getppid=5"), stdin=subprocess.PIPE)
        for _ in range(3):
            family.stdout.readline()
        members = [pid for pid in map(int, filter(str.isdigit, os.listdir("/proc")))
                   if pid != family.pid and self.group_of(pid) == family.pid]
        wait_until(lambda: all(map(is_reading, members)), "the children to block")
        return family, sorted(members)

    @staticmethod
    def group_of(pid):
        try:
            return os.getpgid(pid)
        except ProcessLookupError:
            return None

    def measure(self, *arguments):
        family, children = self.start_family()
        measuring = attach(*arguments, "-p", family.pid)
        release(family)
        return detach(measuring), children

    def test_record_follows_them(self):
        result, children = self.measure("record", "-m", "1M", "-e", ENTER, "--with-children")
        self.assertEqual(Counter(sample["pid"] for sample in samples() if "main" in frames(sample)),
                         dict.fromkeys(children, 5))
        self.assertNotIn("left out", result.stderr)
        self.assertTrue(report()["quality"]["complete"])

    def test_stat_and_trace_follow_them(self):
        result, _ = self.measure("stat", "--json", "-e", ENTER, "--with-children")
        self.assertEqual(counts_of(result), {ENTER: 15})
        self.measure("trace", "-o", "calls", "-e", "getppid,read", "--with-children")
        calls = Path("calls").read_text()
        self.assertEqual(len(re.findall(r"getppid\(\).* = ", calls)), 15)
        self.assertEqual(len(re.findall(r"read\(0.* = 0", calls)), 3)

    def test_those_left_out_are_named(self):
        for command in ("stat", "trace", "record"):
            result, children = self.measure(command, "-e", "syscalls:getppid")
            self.assertIn("left out: " + ", ".join(f"{pid} (counted)" for pid in children)
                          + "; add --with-children", result.stderr)
        self.assertEqual(report()["quality"]["children_left_out"], 3)
        self.assert_shown_everywhere(f"3 child processes left out ({', '.join(map(str, children))})")

    def test_tpprof_is_no_child_of_the_target(self):
        for options in ("", "--with-children"):
            result = run("sh", "-c", f'"$0" stat -e page-faults -p $$ {options} true; true', TPPROF)
            self.assertNotIn("left out", result.stderr)

    def test_threads_have_no_children(self):
        self.assertIn("with -p", tpprof("stat", "--with-children", "-t", 1, status=2).stderr)


@live
@host_only
class CpuTime(Account):
    IN_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=60", "status=none")

    def test_ordinary_user_is_told_of_the_time_in_the_kernel(self):
        result = tpprof("record", "-e", "cpu-clock:u", "bash", "-c", 'time "$@"', "bash",
                        *self.IN_KERNEL, user=True, env={"TIMEFORMAT": "%S"})
        self.assertRegex(result.stderr, r"of CPU time \((9\d|100)%\) not sampled, in the kernel")
        self.assert_shown_everywhere("not sampled, in the kernel")
        unsampled = report()["quality"]["unsampled_kernel_time"] / 1e9
        with unless_stalled():
            self.assertAlmostEqual(unsampled / float(result.stderr.split()[0]), 1, delta=0.25)

    def test_time_in_user_mode_of_a_running_process(self):
        target = start_waiting(then=("spin=100",))
        recording = attach("record", "-e", "cpu-clock:k", "-p", target.pid)
        release(target)
        detach(recording)
        self.assertGreater(report()["quality"]["unsampled_user_time"], 80e6)

    def test_threads_that_end_before_their_first_sample(self):
        tpprof("record", "-e", "cpu-clock", "-F", 200, compile_program(BRIEF_THREADS, "-pthread"))
        self.assert_shown_everywhere("not sampled, in brief threads")

    def test_nothing_is_said_when_all_is_sampled(self):
        for events in ("cpu-clock", "cpu-clock:u,cpu-clock:k"):
            self.assertEqual(tpprof("record", "-q", "-e", events, *self.IN_KERNEL).stderr, "")
            self.assertTrue(report()["quality"]["complete"])

    def test_rate_of_wall_leaves_tracepoints_alone(self):
        for rate in (("-F", 99), ("-c", 1000000)):
            tpprof("record", "--wall", *rate, "-e", ENTER, *counted("getppid=2000"))
            self.assertEqual(samples_in(report())[ENTER], 2000)

    def test_notice_with_two_remedies_is_one_sentence(self):
        self.assertNotIn("\\n", tpprof("record", "--wall", "true", user=True, status=None).stderr)


@live
class Cycles(TestCase):
    def test_time_in_the_kernel(self):
        if tpprof("record", "-e", "cycles:u", "true", status=None).returncode:
            skip_optional("needs a cycle counter")
        tpprof("record", "-e", "cycles:u", "-F", 99, *counted("fault=50000"))
        self.assertGreater(report()["quality"]["unsampled_kernel_time"], 19e6)


if __name__ == "__main__":
    main()

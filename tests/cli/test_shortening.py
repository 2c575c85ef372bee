"""What text and HTML leave out by default, and that the other formats keep it."""

import json
import re
from pathlib import Path

import pprof_file
from harness import SHARED, TestCase, compile_program, host_only, live, main, tpprof, workload

ROUTINE = ("start_thread", "__libc_start_main", "do_syscall_64", "schedule")


def words(text):
    return set(re.findall(r"\w+", text))


def folded(*options):
    lines = tpprof("report", "--folded", *options).stdout.splitlines()
    return [(stack.split(";"), int(weight))
            for stack, weight in (line.rsplit(" ", 1) for line in lines)]


@live
@host_only
class Shortening(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.data = SHARED / "roles.data"
        tpprof("record", "--wall", "-o", cls.data, workload("thread_roles"))

    def text(self, *options):
        return tpprof("report", "--stdio", "-i", self.data, *options).stdout

    def commands(self, *options):
        rows = self.text("--sort", "comm", "-g", "none", *options)
        return set(re.findall(r"^ +[\d.]+% .* (\S+)$", rows, re.M))

    def test_parked_threads_fold_into_one_line(self):
        text = self.text()
        self.assertRegex(text, r"\(--idle shows them\): \d parked threads, .*spare x3 in futex")
        self.assertRegex(text, r"\n +- +\d parked ")
        self.assertNotIn("wait_for_work", text)
        self.assertIn("wait_for_work", self.text("--idle"))
        self.assertNotIn("parked", self.text("--idle"))

    def test_waits_for_locks_pipes_and_timers_stay(self):
        self.assertEqual(self.commands() - {"main", "thread_roles"},
                         {"producer", "consumer", "locked"})

    def test_shares_are_of_the_threads_that_are_shown(self):
        rows = self.text("--sort", "comm", "-g", "none")
        self.assertAlmostEqual(sum(map(float, re.findall(r"^ +([\d.]+)%", rows, re.M))), 100, 1)

    def test_what_was_asked_for_is_never_folded(self):
        self.assertEqual(self.commands("--comms", "spare"), {"spare"})
        self.assertIn("spare", self.commands("--where", "syscall == futex"))

    def test_a_wait_stays_if_nothing_else_went_on(self):
        program = compile_program("#include <poll.h>\nint main() { return poll(0, 0, 500); }")
        tpprof("record", "--wall", "sh", "-c", f"/bin/true; {program}; :")
        self.assertIn("[blocked in poll]", tpprof("report", "--stdio").stdout)

    def test_off_cpu_alone_does_not_take_a_busy_thread_for_a_parked_one(self):
        program = compile_program("""
            #include <poll.h>
            #include <pthread.h>
            #include <time.h>
            #include <unistd.h>
            void *nap(void *none) { usleep(400000); return none; }
            int main() {
                pthread_t thread;
                pthread_create(&thread, 0, nap, 0);
                poll(0, 0, 100);
                while (clock() < CLOCKS_PER_SEC / 3);
            }""", "-pthread")
        tpprof("record", "--off-cpu", program)
        self.assertIn("[blocked in poll]", tpprof("report", "--stdio").stdout)

    def test_routine_frames_are_trimmed(self):
        trimmed = self.text("--idle", "--percent-limit", "1")
        self.assertLessEqual({"produce", "consume", "main", "do_nanosleep"}, words(trimmed))
        self.assertEqual(words(trimmed) & {*ROUTINE}, set())
        self.assertLessEqual({"__libc_start_main", "schedule"},
                             words(self.text("--idle", "--all-frames")))

    def test_trimming_changes_no_self_weight(self):
        self.assertEqual(self.text("-g", "none"), self.text("-g", "none", "--all-frames"))

    def test_filters_see_trimmed_frames(self):
        self.assertIn("producer", self.commands("--where", "stack == schedule"))

    def test_formats_for_programs_keep_everything_unless_told(self):
        def frames(*options):
            return {name for stack, _ in folded("-i", self.data, *options) for name in stack}

        def pprof(*options):
            return words(json.dumps(pprof_file.read(tpprof(
                "export", "-i", self.data, "--format", "pprof", *options, binary=True).stdout)))

        def report(*options):
            return words(tpprof("report", "--json", "-i", self.data, "--children", *options).stdout)

        for names in (frames, pprof, report):
            with self.subTest(names.__name__):
                self.assertLessEqual({"wait_for_work", "__libc_start_main"}, names())
                self.assertEqual(names("--no-idle", "--trim-frames")
                                 & {"wait_for_work", "__libc_start_main", "produce"}, {"produce"})
        self.assertEqual(sum(weight for _, weight in folded("-i", self.data)),
                         sum(weight for _, weight in folded("-i", self.data, "--trim-frames")))

    def test_html_is_shortened_like_text(self):
        def page(*options):
            return tpprof("export", "-i", self.data, "--format", "html", *options).stdout

        self.assertIn("spare x3 in futex", page())
        self.assertEqual(words(page()) & {"wait_for_work", "__libc_start_main"}, set())
        self.assertLessEqual({"wait_for_work", "__libc_start_main"},
                             words(page("--idle", "--all-frames")))

    def test_the_table_of_sort_comes_first(self):
        default, asked = self.text(), self.text("--sort", "comm")
        self.assertLess(default.index("elapsed"), default.index("Share"))
        self.assertLess(asked.index("Share"), asked.index("elapsed"))

    def test_binaries_without_names_are_named_as_text(self):
        program = compile_program("#include <unistd.h>\nint main() { return usleep(1000); }", "-s")
        program = Path(program).rename("bare\x1b[2J")
        tpprof("record", "--off-cpu", program.resolve())
        text = tpprof("report", "--stdio").stdout
        self.assertRegex(text, r"frames? without a name: in .*bare")
        self.assertNotIn("\x1b", text)


if __name__ == "__main__":
    main()

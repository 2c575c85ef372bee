"""A recording of each format version must read the same for ever. Never make them again.

Version 1 is "tpprof record -e 'syscalls:*' ./browsed", of tests/workloads/browsed.c.
Version 2 is "tpprof record -e syscalls:getppid,cpu-clock:u -p PID" on tests/workloads/counted.c,
with one child that was left out.
"""

from harness import ROOT, TestCase, main, needs_perf, tpprof
from perf_data import counts, perf_counts, report

RECORDING = ROOT / "tests/data/version1.data"


class Version1(TestCase):
    def test_description_and_totals(self):
        answer = report(RECORDING, "--header")
        header, = answer["headers"]
        self.assertEqual((header["format_version"], header["hostname"]), (1, "example"))
        self.assertEqual(counts(answer)["raw_syscalls:sys_enter"], 3127)
        self.assertTrue(answer["quality"]["complete"])

    def test_names_come_from_the_recording_alone(self):
        folded = tpprof("report", "--folded", "--weight", "count", "--symfs", self.dir, "-i", RECORDING)
        for stack in ("main;often;ask_parent;getppid 2100", "main;seldom;ask_parent;getppid 900",
                      "start_thread;worker;ask_user;getuid 50"):
            self.assertIn(f";{stack}\n", folded.stdout)
        sample = tpprof("script", "--json", "--symbols", "getuid", "-i", RECORDING).json_lines()[0]
        self.assertEqual([sample["stack"][1][key] for key in ("sym", "file", "line")],
                         ["ask_user", "/opt/example/browsed.c", 63])

    def test_calls(self):
        rows = report(RECORDING, "-e", "syscalls:clock_nanosleep", "--sort", "syscall")["rows"]
        self.assertEqual([(row["count"], row["weight"]) for row in rows], [(21, 748682068)])
        rows = report(RECORDING, "-e", "syscalls:openat", "--where", "errno == ENOENT",
                      "--sort", "filename")["rows"]
        self.assertCountEqual([row["keys"]["filename"] for row in rows],
                              [f"/missing/config{number}" for number in range(7)])

    @needs_perf
    def test_perf_reads_it(self):
        self.assertEqual(perf_counts(RECORDING, foreign=True), counts(report(RECORDING)))


class Version2(TestCase):
    def test_description_names_and_what_was_left_out(self):
        recording = ROOT / "tests/data/version2.data"
        answer = report(recording, "--header")
        self.assertEqual(answer["headers"][0]["format_version"], 2)
        self.assertEqual([answer["quality"][key] for key in ("complete", "children_left_out",
                                                             "damaged_blocks", "unknown_records")],
                         [False, 1, 0, 0])
        folded = tpprof("report", "--folded", "--weight", "count", "-e", "syscalls:getppid",
                        "--symfs", self.dir, "-i", recording)
        self.assertIn(";main;run_steps;run_step;step_getppid;getppid 100\n", folded.stdout)


if __name__ == "__main__":
    main()

"""tpprof disturbs no other profiler, and its files neither crash nor mislead their readers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from capturing import ENTER, attach, counted, detach, frames, samples
from harness import (ROOT, TPPROF, TestCase, compile_program, finish, live, main, needs, needs_perf, needs_tracefs, run,
                     skip_optional, start, tpprof, workload)
from perf_data import MMAP, MMAP2, KERNEL, counts, data_records, perf_counts, report

SMALL = ("-m", "1M", "--queue-size", "4M")


@live
class BesideAnotherProfiler(TestCase):
    def test_its_records_stay_as_it_asked(self):
        other = start(workload("other_profiler"), "plain", stdin=subprocess.PIPE)
        other.stdout.readline()
        recording = attach("record", *SMALL, "-p", other.pid)
        self.assertEqual(finish(other, input="").stdout, "inode\n")
        detach(recording)

    def test_its_build_ids_do_not_cost_ours_their_names(self):
        result = tpprof("record", *SMALL, "-e", ENTER, workload("other_profiler"), "build-ids",
                        *counted("getppid=1"), status=(0, 77))
        if result.returncode:
            skip_optional("needs build ids in MMAP2, from Linux 5.12")
        self.assertIn("step_getppid", frames(samples()[0]))

    def test_program_that_is_overwritten_between_two_runs(self):
        """Only build ids tell the two apart, whether they come from the kernel or from the file."""
        shutil.copy(workload("counted"), "program")
        script = './program getppid=1 sleep=500; cat "$0" >program; ./program 1 1; sleep 0.5'
        tpprof("record", *SMALL, "-e", ENTER, "--filter", 'comm == "program"',
               "sh", "-c", script, workload("bench_loop"))
        first, second = map(frames, samples())
        self.assertIn("step_getppid", first)
        self.assertRegex(";".join(second), r"\bstep_\d;.*main")


@needs_tracefs
class TheirReaders(TestCase):
    def setUp(self):
        self.environment = {"HOME": self.dir}
        tpprof("record", "-e", f"{ENTER},page-faults", *counted("getppid=50"))

    @needs_perf
    def test_perf_inject(self):
        tpprof("export", "--format", "perf", "-o", "export")
        tpprof("export", "--format", "perf", "-o", "old", "-i", ROOT / "tests/data/version1.data")
        for path in ("perf.data", "export", "old"):
            for option in ("-j", "-b"):
                with self.subTest(path=path, option=option):
                    run("perf", "inject", option, "-i", path, "-o", "injected", env=self.environment)
                    answer = report("injected")
                    self.assertEqual(counts(answer), counts(report(path)))
                    self.assertEqual(perf_counts("injected", foreign=True), counts(answer))
                    self.assertTrue(answer["quality"]["complete"])

    @needs("perf", "readelf")
    def test_perf_lists_the_build_ids(self):
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", workload("counted")).stdout)
        self.assertIn(f"{build_id[1]} {workload('counted')}\n", run("perf", "buildid-list").stdout)

    @needs("perf", "bzip2")
    def test_perf_archive_packs_the_binaries_as_the_manual_says(self):
        recipe = re.search(r"```sh\n(tpprof buildid-list.*?)```", (ROOT / "docs/from-perf.md").read_text(), re.S)
        program = compile_program("void _start(void) { for (;;); }", "-static", "-nostdlib", "-Wl,--build-id")
        tpprof("record", "-e", "page-faults:u", "-c", "1", "--duration", "300ms", program)
        tpprof("export", "-o", "plain.data")
        run("sh", "-c", recipe[1], env={**self.environment, "PATH": f"{TPPROF.parent}:{os.environ['PATH']}"})
        self.assertRegex(run("tar", "tf", "plain.data.tar.bz2").stdout, r"/program/\w+/elf\n")

    def test_kernel_is_mapped_as_perf_does_it(self):
        tpprof("export", "--format", "perf", "-o", "export")
        self.assertEqual({type for _, type, misc, _ in data_records(Path("export").read_bytes())
                          if type in (MMAP, MMAP2) and misc & 7 == KERNEL}, {MMAP})


if __name__ == "__main__":
    main()

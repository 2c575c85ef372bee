"""tpprof script: its text against perf's, its JSON, and its choice of samples and columns."""

import os
import re
import shutil
from pathlib import Path

from harness import (SHARED, TPPROF, TestCase, host_only, live, main, needs_perf, run, tpprof,
                     workload)

HOSTILE = b'\x1b[2J\n"<b>;\xff\xe6\xbc\xa2'


def script(*arguments, **options):
    return tpprof("script", *arguments, **options)


@live
class Samples(TestCase):
    FILE = ("-i", SHARED / "flags.data")

    @classmethod
    def setUpClass(cls):
        tpprof("record", "-o", cls.FILE[1], "-e", "syscalls:kill,syscalls:socket,kmem:kmalloc",
               workload("trace_scenes"), "flags")
        cls.samples = script(*cls.FILE, "--json").json_lines()

    def test_json(self):
        enter, leave = (sample for sample in self.samples if sample["event"].endswith("_kill"))
        self.assertEqual(list(enter)[:9], ["time", "pid", "tid", "cpu", "comm", "event", "period",
                                           "fields", "stack"])
        self.assertEqual((enter["comm"], enter["period"]), ("trace_scenes", 1))
        self.assertEqual((enter["fields"]["pid"], enter["fields"]["sig"]), (enter["pid"], 23))
        self.assertEqual(leave["fields"]["ret"], 0)
        self.assertNotIn("aux_size", enter)
        self.assertRegex(" ".join(frame["sym"] for frame in enter["stack"]), "kill flags main ")
        caller = next(frame for frame in enter["stack"] if frame["sym"] == "flags")
        self.assertRegex(caller["ip"], "^0x[0-9a-f]+$")
        self.assertEqual(caller["dso"], str(workload("trace_scenes")))

    def test_time_order(self):
        times = [sample["time"] for sample in self.samples]
        self.assertEqual(times, sorted(times))

    def test_kernel_addresses_in_fields_are_named(self):
        lines = script(*self.FILE, "-G", "-e", "kmem:kmalloc").stdout.splitlines()
        self.assertEqual(len(lines), sum(s["event"] == "kmem:kmalloc" for s in self.samples))
        self.assertRegex(lines[-1], r"kmem:kmalloc: call_site=\w[\w.]*\+0x\w+ ptr=.* gfp_flags=")

    @host_only
    def test_columns(self):
        chosen = (*self.FILE, "-e", "syscalls:sys_exit_kill")
        self.assertRegex(script(*chosen, "-F", "Comm, trace").stdout, r"\A +trace_scenes 0x0\n\Z")
        self.assertRegex(script(*chosen, "-F", "+pid,-cpu", "--ns").stdout,
                         r"\A +trace_scenes +(\d+)/\1 +\d+\.\d{9}: +syscalls:sys_exit_kill: 0x0\n\Z")
        self.assertRegex(script(*self.FILE, "-F", "sym,srcline").stdout,
                         r"\n\tflags at \S*trace_scenes.c:\d+\n")

    @host_only
    def test_where(self):
        chosen = script(*self.FILE, "--json", "--where", "bytes_req >= 256").json_lines()
        self.assertTrue(chosen)
        self.assertEqual(chosen, [sample for sample in self.samples
                                  if sample["fields"].get("bytes_req", 0) >= 256])

    @host_only
    def test_reader_that_has_left(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        self.assertEqual(script(*self.FILE, stdout=writing).stderr, "")

    @host_only
    def test_full_disk(self):
        with open("/dev/full", "w") as full:
            self.assertIn("No space left", script(*self.FILE, stdout=full, status=1).stderr)

    @host_only
    def test_many_megabytes_arrive_whole_and_in_order(self):
        tpprof("record", "-e", "syscalls:sys_enter_getppid", workload("bench_loop"), 10_000, 64)
        times = [sample["time"] for sample in script("--json").json_lines()]
        self.assertEqual((len(set(times)), times), (10_000, sorted(times)))


@live
class Strings(TestCase):
    @host_only
    def test_hostile_names(self):
        program = shutil.copy(bytes(workload("trace_scenes")), b"./" + HOSTILE)
        tpprof("record", "-e", "task:task_rename", program, "named", HOSTILE)
        text = script().stdout
        self.assertNotRegex(text, "[\x00-\x08\x0b-\x1f\udc80-\udcff]")
        self.assertIn(r'newcomm=\x1b[2J\n"<b>;\xff漢 ', text)
        self.assertRegex(text, r' main\+0x\w+ \(.*/\\x1b\[2J\\n"<b>;\\xff漢\)\n')
        last = script("--json")
        self.assertNotIn("<b>", last.stdout)
        self.assertEqual(last.json_lines()[-1]["fields"]["newcomm"], '\x1b[2J\n"<b>;\\xff漢')

    @host_only
    def test_wide_names_keep_the_columns(self):
        tpprof("record", "-e", "syscalls:sys_enter_close", workload("trace_scenes"), "named", "漢字")
        lines = script("-G").stdout.replace("漢字", "wide").splitlines()
        self.assertIn("wide", lines[-1])
        self.assertEqual(len({line.index("[") for line in lines}), 1)

    @host_only
    def test_long_path_in_records_that_wrap_the_ring(self):
        path = "/bin" + "/." * 1995 + "//true"
        tpprof("record", "-e", "sched:sched_process_exec", "--call-graph", "none", "-m", "8",
               "sh", "-c", f"for i in 1 2 3 4 5 6 7 8 9 10 11 12; do {path}; sleep 0.01; done")
        names = [sample["fields"]["filename"] for sample in script("--json").json_lines()]
        long = [name for name in names if not name.endswith(("/sh", "/sleep"))]
        self.assertGreater(len(long), 8)
        self.assertEqual((len(path), set(long)), (4000, {path}))
        self.assertEqual(script().stdout.count(f"filename={path} "), len(long))


@live
@needs_perf
class AgainstPerf(TestCase):
    def check(self, *arguments):
        ours, theirs = (run(program, "script", "-i", "perf.data", "--no-inline", *arguments).stdout
                        for program in (TPPROF, "perf"))
        self.assertGreater(ours.count("\n"), 20)
        # perf shows the kernel's loop over the listeners of a tracepoint, if it has several.
        named = run("perf", "script", "-i", "perf.data", "-F", "event,ip,sym").stdout
        for address in set(re.findall(r"^ *(?:raw_syscalls|sched):.*\n\t(\w+) __traceiter_", named, re.M)):
            theirs = re.sub(rf"^\t{address} .*\n", "", theirs, flags=re.M)
        # For a frame in user space, perf gives the offset in the file and not the address.
        self.assertEqual(*([line.split()[line.startswith("\t"):] for line in text.split("\n")]
                           for text in (ours, theirs)))

    def test_tracepoints(self):
        run("perf", "record", "--no-bpf-event", "-o", "perf.data", "-e", "raw_syscalls:*,sched:sched_switch", "-g",
            workload("trace_scenes"), "naps", 1)
        self.check("-G")
        self.check("-F", "comm,pid,tid,time,event,ip,dso", "--ns")

    def test_samples_of_the_clock(self):
        run("perf", "record", "--no-bpf-event", "-o", "perf.data", "-e", "cpu-clock", "-c", 100_000,
            workload("bench_loop"), 100_000, 4)
        self.check("-F", "comm,tid,time,period,event,ip,dso")


class Usage(TestCase):
    def test_mistakes_name_their_remedy(self):
        for arguments, remedy in ((("-F", "comm,nope"), "choose from comm, pid"),
                                  (("-F", "comm", "--json"), "JSON has every field"),
                                  (("-i", "a", "-i", "b"), "run it for each"),
                                  (("--aux=all",), "branches")):
            with self.subTest(arguments):
                self.assertIn(remedy, script(*arguments, status=2).stderr)

    def test_file_that_is_no_recording(self):
        Path("perf.data").write_text("some text, and enough of it\n" * 10)
        self.assertIn("perf.data", script(status=1).stderr)


if __name__ == "__main__":
    main()

"""export --format pprof, as 'go tool pprof' reads it."""

import functools
import re
import time
from datetime import datetime
from glob import glob

from harness import ROOT, SHARED, TestCase, main, needs, needs_tracefs, run, tpprof, workload
from scenes import HOSTILE, HOSTILE_FUNCTION, calls, hostile, recording


@functools.cache
def pprof_program():
    """Newer releases of Go build it on first use."""
    return run("go", "tool", "-n", "pprof", env={"HOME": SHARED}).stdout.strip()


def pprof(*arguments):
    result = run(pprof_program(), *arguments, env={"HOME": SHARED, "TZ": "UTC"})
    assert not result.stderr, result.stderr
    return result.stdout


def export(source, *options, name="a.pb.gz"):
    tpprof("export", "-i", source, "-o", name, *options)
    return name


def totals(*arguments):
    """From the table of -top: each row's cumulative value, by its name."""
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +(-?\d+)\S* +\S+% +(.*)$",
                      pprof("-top", "-nodefraction=0", *arguments), re.M)
    return {name: int(value) for value, name in rows}


def tags(name):
    parts = re.split(r"^ *(\w+): Total .*\n", pprof("-tags", "-sample_index=0", name), flags=re.M)
    return {key: {value: float(count)
                  for count, value in re.findall(r"([\d.]+) *\(.*?%\): (.*)", text)}
            for key, text in zip(parts[1::2], parts[2::2])}


def time_range(name):
    """From and to, in seconds since the epoch."""
    date, fraction = re.search(r"^Time: (.{19})(\.\d+)?", pprof("-raw", name), re.M).groups()
    start = datetime.fromisoformat(date + "+00:00").timestamp() + float(fraction or 0)
    length, unit = re.search(r"Duration: ([\d.]+)(\w+)", pprof("-top", name)).groups()
    return start, start + float(length) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[unit]


@needs_tracefs
@needs("go")
class Pprof(TestCase):
    def test_counts_and_inline_frames(self):
        found = totals("-sample_index=calls", export(calls()))
        self.assertEqual([found[name] for name in ("main", "first_caller", "second_caller",
                                                   "inlined_step (inline)", "helper")],
                         [104, 30, 70, 70, 5])

    def test_time_is_the_default_and_equals_the_report(self):
        rows = tpprof("report", "-i", calls(), "--json", "--sort", "syscall").json()["rows"]
        nap, = (row["weight"] for row in rows if row["keys"]["syscall"] == "clock_nanosleep")
        self.assertEqual(totals("-unit=ns", export(calls()))["take_nap"], nap)

    def test_lines(self):
        source = (ROOT / "tests/workloads/export_scenes.c").read_text().split("\n")
        found = totals("-lines", "-sample_index=calls", export(calls()))
        for function, mark in (("inlined_step", "the inlined call"),
                               ("second_caller", "call of it")):
            line, = (number for number, text in enumerate(source, 1) if mark in text)
            self.assertEqual([count for name, count in found.items()
                              if re.match(rf"{function} \S*export_scenes.c:{line}\b", name)], [70])

    def test_labels(self):
        found = tags(export(calls(host="alpha"), "-i", calls(1, 2, host="beta"),
                            "--label", " service_name = old", "--label", "service_name=a=b"))
        self.assertEqual(found, {
            "host": {"alpha": 109, "beta": 12},
            "comm": {"export_scenes": 111, "helper": 10},
            "syscall": {"getppid": 103, "getuid": 10, "chdir": 6, "clock_nanosleep": 2},
            "errno": {"ENOENT": 6},
            "service_name": {"a=b": 121},
        })

    def test_chosen_labels_and_one_that_takes_over(self):
        found = tags(export(calls(), "--by", "tid,host", "--label", "host=web1"))
        self.assertEqual(found.pop("host"), {"web1": 109})
        self.assertEqual({key: sorted(counts.values()) for key, counts in found.items()},
                         {"tid": [5, 104]})

    def test_time_range_and_cpu_types(self):
        before = time.time()
        source = recording("busy", options=("-e", "cpu-clock", "-c", "1000000"))
        after = time.time()
        raw = pprof("-raw", export(source))
        self.assertIn("PeriodType: cpu nanoseconds\nPeriod: 1000000\n", raw)
        self.assertIn("samples/count cpu/nanoseconds", raw)
        start, end = time_range("a.pb.gz")
        self.assertTrue(before <= start <= start + 0.15 <= end <= after + 0.01)
        later, _ = time_range(export(source, "--time", "+100ms,"))
        self.assertTrue(start + 0.09 <= later <= end)

    def test_rotated_files_follow_one_another_in_time(self):
        tpprof("record", "-e", "cpu-clock", "--switch-output", "100ms", "--",
               "sh", "-c", 'until [ $(ls | wc -l) -gt 2 ]; do "$0" busy; done',
               workload("export_scenes"))
        first, second = (time_range(export(name)) for name in sorted(glob("perf.data.*"))[:2])
        self.assertAlmostEqual(first[1], second[0], delta=0.02)

    def test_mappings_name_the_program_first_with_its_build_id(self):
        program = workload("export_scenes")
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
        self.assertRegex(pprof("-raw", export(calls())),
                         rf"Mappings\n1: \S+ {re.escape(str(program))} {build_id} \[FN\]")

    def test_field_as_a_further_value(self):
        source = calls(options=("-e", "syscalls:getppid"))
        row, = tpprof("report", "-i", source, "--sort", "ret", "--json").json()["rows"]
        parent = row["keys"]["ret"]
        found = totals(export(source, "--weight", "ret"))
        self.assertEqual((found["first_caller"], found["second_caller"]),
                         (30 * parent, 70 * parent))

    def test_truncated_stacks_are_marked_and_counted(self):
        shallow = ("-e", "syscalls:getppid", "--max-stack", "8")
        name = export(recording("branches", 4, options=shallow))
        self.assertEqual(totals("-sample_index=calls", name)["[truncated]"], 16)
        self.assertRegex(pprof("-comments", name), r"16 .*truncated")

    def test_pprof_subtracts_two(self):
        found = totals("-sample_index=calls", "-diff_base", export(calls(), name="old.pb.gz"),
                       export(calls(1, 2, host="beta")))
        self.assertEqual((found["first_caller"], found["second_caller"]), (-29, -68))

    def test_hostile_names(self):
        name = export(hostile())
        self.assertEqual(set(tags(name)["comm"]), set(HOSTILE.values()))
        self.assertEqual(totals("-sample_index=calls", name)[HOSTILE_FUNCTION], 2 * len(HOSTILE))


if __name__ == "__main__":
    main()

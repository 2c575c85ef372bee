"""What every output has in common: it spares the inputs, and its formats agree with each other."""

import os
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

from harness import BUILD, ROOT, TestCase, main, run, tpprof

GOLDEN = ROOT / "tests/data/golden"


def report(recording, *options, **expected):
    return tpprof("report", "-i", GOLDEN / f"{recording}.data", *options, **expected)


class InputsAreSpared(TestCase):
    def setUp(self):
        shutil.copy(GOLDEN / "calls.data", "a.data")
        os.link("a.data", "hard.data")
        os.link("a.data", "b.data.old")
        os.symlink("a.data", "soft.data")
        Path("b.data").write_text("an earlier recording")
        Path("threads").mkdir()
        os.link("a.data", "threads/data")

    def shell(self, command, status):
        return run("sh", "-c", f"{shlex.quote(str(BUILD / 'tpprof'))} {command}", status=status)

    def assert_refused(self, *commands):
        for command in commands:
            with self.subTest(command):
                self.assertIn("would overwrite the input", self.shell(command, 2).stderr)
                self.assertEqual(Path("a.data").read_bytes(), (GOLDEN / "calls.data").read_bytes())

    def test_by_any_name(self):
        for command in ("trace -i", "export --format svg -i", "export --format perf -i",
                        "diff b.data"):
            self.assert_refused(*(f"{command} {files}" for files in (
                "a.data -o a.data", "a.data -o hard.data", "soft.data -o ./a.data",
                "a.data -o soft.data", "- -o a.data < a.data", "- -o /dev/stdin < a.data",
                "a.data -o - >> a.data", "threads -o threads/data")))

    def test_standard_output(self):
        self.assert_refused("report -i a.data >> a.data", "script -i - < a.data 1<> hard.data",
                            "report b.data a.data --json >> a.data", "diff b.data a.data >> a.data")

    def test_the_place_of_the_earlier_recording(self):
        self.assert_refused("export -i b.data.old -o b.data", "record -o b.data cat < b.data.old")

    def test_the_input_and_the_program_of_a_live_run(self):
        for command in ("record", "trace", "stat", "stat --append"):
            self.assert_refused(f"{command} -o a.data cat < a.data",
                                f"{command} -o hard.data ./a.data")

    def test_other_files_and_devices_are_allowed(self):
        self.shell("trace -i - -o b.data < a.data", 0)
        self.assertIn("getppid(", Path("b.data").read_text())
        self.shell("trace -i a.data -o /dev/null < /dev/null", 0)


class Tables(TestCase):
    def test_cpu_time_is_a_time_in_text_and_a_number_in_json(self):
        self.assertIn("30 samples, weighed by CPU time: 120 ms\n", report("cpu", "--stdio").stdout)
        self.assertEqual(report("cpu", "--json").json()["totals"][0]["weight"], 120_000_000)

    def test_every_format_has_the_same_calls(self):
        rows = report("calls", "--json").json()["syscalls"]
        text = report("calls", "--stdio").stdout
        page = tpprof("export", GOLDEN / "calls.data", "--format", "html").stdout
        self.assertGreater(len(rows), 5)
        for row in rows:
            name, calls, errors = row["name"], row["calls"], row["errors"]
            self.assertRegex(text, rf"\n {name} +{calls} +{errors} ")
            self.assertRegex(page, rf'>{name}</td><td data-value="{calls}">[\d,]+</td>'
                                   rf'<td data-value="{errors}">')

    def test_sleeps_are_not_presented_as_calls(self):
        page = tpprof("export", GOLDEN / "wall.data", "--format", "html").stdout
        table = re.search(r'<table class="waits">.*?</p>', page, re.S).group()
        self.assertEqual(re.findall(r"<th\b[^>]*>([^<]*)", table)[:2], ["Sleeps in", "Sleeps"])
        self.assertIn("not of whole calls", table)


class Folded(TestCase):
    def test_by_gives_the_first_frames(self):
        counts = Counter()
        for line in report("calls", "--folded", "--by", "syscall, errno", "--weight",
                           "count").stdout.splitlines():
            counts[tuple(line.split(";")[:2])] += int(line.split()[-1])
        rows = report("calls", "--json", "--sort", "syscall,errno").json()["rows"]
        self.assertEqual(counts, {(row["keys"]["syscall"], row["keys"]["errno"] or "errno -"):
                                  row["count"] for row in rows})

    def test_by_none_leaves_only_frames(self):
        self.assertEqual(
            report("cpu", "--folded", "--by", "none").stdout.splitlines(),
            [line.split(";", 1)[1] for line in report("cpu", "--folded").stdout.splitlines()])

    def test_sort_points_to_by(self):
        result = report("calls", "--folded", "--sort", "errno")
        self.assertIn("--by", result.stderr)
        self.assertEqual(result.stdout, report("calls", "--folded").stdout)

    def test_by_needs_folded(self):
        self.assertIn("--sort", report("calls", "--json", "--by", "errno", status=2).stderr)


if __name__ == "__main__":
    main()

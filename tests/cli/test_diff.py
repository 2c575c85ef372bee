"""diff, on recordings whose true counts are known."""

import json
import re
import unicodedata
from pathlib import Path

from harness import ROOT, SHARED, TestCase, compile_program, host_only, live, main, tpprof
from scenes import HOSTILE, HOSTILE_FUNCTION, calls, drawn_frames, hostile, recording

BY_COUNT = ("--weight", "count")
GETPPID = ("-e", "syscalls:getppid", *BY_COUNT)


def changes(old, new, *options):
    """(old, new) weights by the values of each row's keys."""
    rows = tpprof("diff", old, new, "--json", *options).json()["rows"]
    return {" ".join(v if isinstance(v, str) else ";".join(v) for v in row["keys"].values() if v):
            (row["old"]["weight"], row["new"]["weight"]) for row in rows}


class Usage(TestCase):
    def test_refusals_name_the_cause(self):
        Path("b").write_text("precious")
        for arguments, cause in [("a", "takes two recordings"), ("a b c", "takes two recordings"),
                                 ("", "takes two recordings"), ("a b -o c.html", "no HTML"),
                                 ("a b --limit 5", "only to a flame graph"),
                                 ("- -", "only one recording"), ("a b -o b", "would overwrite"),
                                 ("a b --json --svg", "--svg"), ("a b --fail-above x", "percent")]:
            with self.subTest(arguments):
                self.assertIn(cause, tpprof("diff", *arguments.split(), status=2).stderr)
        self.assertIn("missing", tpprof("diff", "missing", "b", status=1).stderr)


@live
class Diff(TestCase):
    def setUp(self):
        self.old, self.new = calls(30, 70), calls(110, 0)

    def test_by_syscall(self):
        self.assertEqual(list(changes(self.old, self.new, *BY_COUNT).items()),
                         [("getppid", (100, 110)), ("getuid", (5, 5)), ("chdir", (3, 3)),
                          ("clock_nanosleep", (1, 1))])

    def test_the_last_two_recordings_by_default(self):
        Path("perf.data.old").symlink_to(self.old)
        Path("perf.data").symlink_to(self.new)
        self.assertEqual(changes(*BY_COUNT)["getppid"], (100, 110))

    def test_by_function_with_children(self):
        found = changes(self.old, self.new, *GETPPID, "--children")
        self.assertEqual(next(iter(found)), "first_caller")
        self.assertEqual([found[name] for name in ("first_caller", "second_caller", "main")],
                         [(30, 110), (70, 0), (100, 110)])

    def test_by_stack_and_another_key(self):
        (first, grown), (second, gone) = changes(self.old, self.new, *GETPPID,
                                                 "--sort", "comm, Stack").items()
        self.assertRegex(first, r"^export_scenes \[getppid\];\w+;first_caller;main;.*_start$")
        self.assertIn(";inlined_step;second_caller;main;", second)
        self.assertEqual((grown, gone), ((30, 110), (70, 0)))

    @host_only
    def test_json(self):
        tpprof("diff", self.new, self.old, *GETPPID, "--children", "--percent-limit", "50",
               "-o", "a.json")
        found = json.loads(Path("a.json").read_text())
        total, = found["events"]
        self.assertGreater(total.pop("hidden_rows"), 0)
        self.assertAlmostEqual(total.pop("percent"), -100 / 11)
        self.assertEqual(total, {"name": "syscalls:getppid", "weighted_by": "count", "change": -10,
                                 "old": {"count": 110, "weight": 110},
                                 "new": {"count": 100, "weight": 100}})
        self.assertEqual({row["keys"]["sym"]:
                          (row["change"], row["percent"] and round(row["percent"]))
                          for row in found["rows"]},
                         {"first_caller": (-80, -73), "second_caller": (70, None),
                          "inlined_step": (70, None)})
        self.assertEqual((found["failed"], found["old"]["quality"]["lost"]), (False, 0))

    @host_only
    def test_text(self):
        text = tpprof("diff", self.old, self.new, *GETPPID, "--children").stdout
        self.assertIn("# syscalls:getppid by count: 100 -> 110 (+10, +10.0%)\n", text)
        rows = [line.split() for line in text.split("\n")]
        self.assertIn("+80 +266.7% 30 110 30.00% 100.00% first_caller".split(), rows)
        self.assertIn("-70 gone 70 - 70.00% - second_caller".split(), rows)

    @host_only
    def test_time_is_the_default_weight(self):
        old, new = changes(self.old, self.new)["clock_nanosleep"]
        self.assertGreaterEqual(min(old, new), 20_000_000)

    @host_only
    def test_fail_above(self):
        result = tpprof("diff", self.old, self.new, *GETPPID, "--fail-above", "9.9%", "--json",
                        status=1)
        self.assertIn("grew by more than 9.9%: 100 -> 110", result.stderr)
        self.assertTrue(result.json()["failed"])
        tpprof("diff", self.old, self.new, *GETPPID, "--fail-above", "10")
        tpprof("diff", self.new, self.old, *GETPPID, "--fail-above", "0")

    @host_only
    def test_flame_graph_shows_what_has_gone(self):
        tpprof("diff", self.old, self.new, *GETPPID, "-o", "a.svg")
        frames = {title: (round(width * 2.1), style) for title, _, _, width, style
                  in drawn_frames("a.svg")}
        self.assertEqual(frames["first_caller: 30 -> 110 (+80, +266.7%)"], (140, "grew s4"))
        self.assertEqual(frames["second_caller: 70 -> 0 (-70, gone)"], (70, "shrank s4"))

    @host_only
    def test_growth_from_nothing_exceeds_any_threshold(self):
        result = tpprof("diff", calls(0, 0), self.new, *GETPPID, "--fail-above", "99999", status=1)
        self.assertIn("0 -> 110 (+110, new)", result.stderr)

    @host_only
    def test_rebuilt_under_another_name_at_other_addresses(self):
        rebuilt = compile_program(ROOT / "tests/workloads/export_scenes.c", "-O0", "-g", "-no-pie",
                                  "-pthread", output=SHARED / "rebuilt")
        found = changes(self.old, calls(program=rebuilt), *GETPPID, "--sort", "stack")
        self.assertEqual(list(found.values()), [(70, 70), (30, 30)])

    @host_only
    def test_one_name_in_two_binaries_counts_once(self):
        compile_program("#include <unistd.h>\n"
                        "static void twin(void) { getppid(); }\n"
                        "void enter(void) { twin(); }", "-shared", "-fPIC", output="lib.so")
        program = compile_program("void enter(void); static void twin(void) { enter(); }\n"
                                  "int main(void) { twin(); }", self.dir / "lib.so")
        source = recording(program=program)
        self.assertEqual(changes(source, source, *GETPPID, "--children")["twin"], (1, 1))

    @host_only
    def test_events_that_do_not_match(self):
        both = calls(options=("-e", "syscalls:getppid,sched:sched_process_exit"))
        stderr = tpprof("diff", self.old, both).stderr
        self.assertIn(f"only in {both}: sched:sched_process_exit", stderr)
        self.assertIn("comparing syscalls:* with syscalls:getppid", stderr)
        other = calls(options=("-e", "page-faults"))
        self.assertIn("no event in common", tpprof("diff", self.old, other, status=1).stderr)
        self.assertIn(str(other), tpprof("diff", self.old, other, *GETPPID, status=2).stderr)

    @host_only
    def test_a_cut_recording_is_named(self):
        whole = recording("branches", 13, options=("-e", "syscalls:getppid"))
        Path("cut").write_bytes(whole.read_bytes()[:whole.stat().st_size // 2])
        result = tpprof("diff", whole, "cut", "--json")
        self.assertIn("tpprof: cut is incomplete", result.stderr)
        self.assertEqual([result.json()[side]["quality"]["complete"] for side in ("old", "new")],
                         [True, False])

    @host_only
    def test_hostile_names_line_up(self):
        text = tpprof("diff", self.old, hostile(), *GETPPID, "--sort", "comm,stack").stdout
        for name in (*HOSTILE.values(), HOSTILE_FUNCTION):
            self.assertIn(name, text)
        starts = {sum(1 + (unicodedata.east_asian_width(c) == "W") for c in before)
                  for before in re.findall(r"^(.*)\[getppid\]", text, re.M)}
        self.assertEqual(len(starts), 1)


if __name__ == "__main__":
    main()

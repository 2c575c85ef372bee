"""export: its options, flame graphs as plain XML, timelines, and copies for perf."""

import collections
import json
import os
import re
from decimal import Decimal
from pathlib import Path

from harness import (Terminal, TPPROF, TestCase, host_only, live, main, needs_perf, run, tpprof,
                     workload)
from scenes import HOSTILE, HOSTILE_FUNCTION, calls, drawn_frames, hostile, recording


class Usage(TestCase):
    def test_refusals_name_the_cause(self):
        for arguments, cause in [
            ("", "needs -o FILE"),
            ("-o out.png", "cannot tell the format"),
            ("-o out --format png", "trace-event"),
            ("-o out.json --weight time", "--weight does not apply to the trace-event format"),
            ("-o out.svg --label a=b", "--label does not apply"),
            ("-o out.pprof --label a.b=c", "not KEY=VALUE"),
            ("-o out.pprof --label a=", "not KEY=VALUE"),
            ("-o out.svg --limit 1", "no room"),
            ("-o out.data --comms ls", "one whole recording"),
            ("-o out.data -i a -i b", "one whole recording"),
        ]:
            with self.subTest(arguments):
                self.assertIn(cause, tpprof("export", *arguments.split(), status=2).stderr)
        self.assertEqual(os.listdir(), [])

    def test_the_input_is_never_the_output(self):
        Path("perf.data").write_text("precious")
        os.link("perf.data", "alias.svg")
        for output in ("perf.data", "alias.svg"):
            self.assertIn("would overwrite", tpprof("export", "-o", output, status=2).stderr)
        self.assertEqual(Path("perf.data").read_text(), "precious")

    def test_not_to_a_terminal(self):
        Terminal(TPPROF, "export", "--format", "pprof").wait_for("not for a terminal")


@live
class Files(TestCase):
    @host_only
    def test_a_field_as_weight_picks_its_event(self):
        tpprof("record", "-e", "sched:sched_process_exit,kmem:kmalloc", "true")
        self.assertIn("here kmem:kmalloc",
                      tpprof("export", "-o", "a.svg", "--weight", "bytes_req").stderr)

    @host_only
    def test_extension_chooses_the_format(self):
        for name, start in [("a.SVG", b"<?xml"), ("a.html", b"<!DOCTYPE html>"),
                            ("a.pb.gz", b"\x1f\x8b"), ("a.json", b'{"traceEvents"'),
                            ("a.data", b"PERFILE2")]:
            tpprof("export", "-i", calls(), "-o", name)
            self.assertEqual(Path(name).read_bytes()[:len(start)], start)
        tpprof("export", "-i", calls(), "-o", "b.svg", "--format", "html")
        self.assertEqual(Path("b.svg").read_bytes(), Path("a.html").read_bytes())

    @host_only
    def test_from_a_pipe_to_a_pipe(self):
        piped = tpprof("export", "-i", "-", "--format", "trace-event", input=calls().read_bytes())
        tpprof("export", "-i", calls(), "-o", "a.json")
        self.assertEqual(piped.stdout, Path("a.json").read_bytes())

    @host_only
    def test_a_mistake_leaves_the_earlier_output(self):
        for name in ("kept.svg", "kept.json"):
            Path(name).write_text("earlier")
            tpprof("export", "-i", calls(), "-o", name, "--where", "nonsense > 1", status=2)
            tpprof("export", "-i", "missing", "-o", name, status=1)
            self.assertEqual(Path(name).read_text(), "earlier")

    @host_only
    def test_full_disk(self):
        for name in ("svg", "html", "pprof", "trace-event"):
            result = tpprof("export", "-i", calls(), "--format", name, "-o", "/dev/full", status=1)
            self.assertIn("No space left", result.stderr)

    @host_only
    def test_empty_selection_is_said(self):
        for name in ("a.svg", "a.html", "a.pprof", "a.json"):
            result = tpprof("export", "-i", calls(), "-o", name, "--comms", "nobody")
            self.assertIn("the export is empty", result.stderr)
        self.assertEqual(drawn_frames("a.svg"), [])
        self.assertEqual(json.loads(Path("a.json").read_text())["traceEvents"], [])

    @host_only
    @needs_perf
    def test_perf_reads_the_copy_of_a_cut_recording(self):
        whole = recording("branches", 13, options=("-e", "syscalls:sys_enter_getppid")).read_bytes()
        Path("cut").write_bytes(whole[:len(whole) * 2 // 3])
        tpprof("export", "-i", "cut", "-o", "copy.data")
        samples = tpprof("report", "-i", "cut", "--json").json()["events"][0]["samples"]
        self.assertIn(samples, range(1, 2**13))
        printed = run("perf", "script", "-i", "copy.data", "-F", "event").stdout
        self.assertEqual(printed.count("sys_enter_getppid"), samples)


@live
class FlameGraph(TestCase):
    def frames(self, *options, source=None):
        self.stderr = tpprof("export", "-i", source or calls(), "-o", "a.svg", *options).stderr
        return drawn_frames("a.svg")

    def test_widths_are_the_true_counts(self):
        frames = self.frames("-e", "syscalls:getppid", "--weight", "count")
        places = {title: (left, width) for title, left, _, width, _ in frames}
        self.assertEqual(places["main (100, 100.00%)"], (0, 100))
        self.assertEqual(places["first_caller (30, 30.00%)"], (0, 30))
        self.assertEqual(places["second_caller (70, 70.00%)"], (30, 70))
        self.assertEqual(places["inlined_step (70, 70.00%)"], (30, 70))
        self.assertEqual(places["[getppid] (70, 70.00%)"], (30, 70))

    @host_only
    def test_reversed_and_by_other_keys(self):
        frames = self.frames("--weight", "count", "--reverse", "--by", "none")
        self.assertEqual([title.split(",")[0] for title, _, row, _, _ in frames if row == 1],
                         ["[chdir: ENOENT] (3", "[clock_nanosleep] (1", "[getppid] (100",
                          "[getuid] (5"])

    @host_only
    def test_merged_by_host(self):
        frames = self.frames("-i", calls(1, 2, host="beta"), "-e", "syscalls:getppid", "--weight",
                             "count", "--by", "host, comm", source=calls(3, 4, host="alpha"))
        self.assertEqual([title for title, _, row, _, _ in frames if row == 1],
                         ["alpha (7, 70.00%)", "beta (3, 30.00%)"])

    @host_only
    def test_limit_keeps_the_widest_and_says_so(self):
        source = recording("branches", 9, options=("-e", "syscalls:getppid"))
        self.assertGreater(len(self.frames("--weight", "count", source=source)), 1000)
        self.assertEqual(self.stderr, "")
        frames = self.frames("--weight", "count", "--limit", "100", source=source)
        self.assertIn(len(frames), range(25, 101))
        self.assertIn("first_caller (100, 16.34%)", [frame[0] for frame in frames])
        left_out = sum(width for title, _, _, width, _ in frames if title.startswith("[left out"))
        self.assertAlmostEqual(left_out, 100 * 512 / 612, places=1)
        for text in (self.stderr, Path("a.svg").read_text()):
            self.assertIn("left out: the tips of 83.7%", text)

    @host_only
    def test_one_event_of_several_is_said(self):
        events = "syscalls:sys_enter_getuid,sched:sched_process_exit"
        self.frames(source=calls(options=("-e", events)))
        self.assertIn("here syscalls:sys_enter_getuid of 2", self.stderr)

    def test_hostile_names(self):
        frames = self.frames("--weight", "count", "--title", "<&>\n", source=hostile())
        names = {title.rsplit(" (", 1)[0] for title, *_ in frames}
        self.assertLessEqual({*HOSTILE.values(), HOSTILE_FUNCTION}, names)


@live
@host_only
class Page(TestCase):
    def test_wall_time_has_waits_and_threads(self):
        tpprof("export", "-i", recording("busy", options=("--wall",)), "-o", "a.html")
        page = Path("a.html").read_text()
        self.assertEqual(re.findall("<h3>(.*)</h3>", page),
                         ["Stacks by time", "Timeline", "Waits", "Threads", "Functions"])
        self.assertRegex(page, r'>clock_nanosleep</td><td data-value="[3-9]">')


Slice = collections.namedtuple("Slice", "name start end parents event")


@live
class Timeline(TestCase):
    def timeline(self, source, *options):
        """Checks that the slices of each track nest, and returns them by the track's name."""
        self.stderr = tpprof("export", "-i", source, "-o", "a.json", *options).stderr
        self.file = json.loads(Path("a.json").read_bytes(), parse_float=Decimal)
        self.events = self.file["traceEvents"]
        begun, slices, names = collections.defaultdict(list), collections.defaultdict(list), {}
        for event in self.events:
            track, time = (event["pid"], event["tid"]), event["ts"]
            if event["ph"] == "B":
                begun[track].append(event)
            elif event["ph"] == "E":
                first = begun[track].pop()
                self.assertEqual(first["name"], event["name"])
                slices[track].append((first["ts"], time, len(begun[track]), first))
            elif event["ph"] == "X":
                slices[track].append((time, time + event["dur"], len(self.events), event))
            elif event["name"] == "thread_name":
                names[track] = event["args"]["name"]
        self.assertFalse(any(begun.values()))

        tracks = collections.defaultdict(list)
        for track, unsorted in slices.items():
            path = []
            for start, end, _, event in sorted(unsorted, key=lambda s: (s[0], -s[1], s[2])):
                path = [outer for outer in path if outer.end > start]
                self.assertLessEqual(start, end)
                self.assertTrue(not path or end <= path[-1].end, f"{event} sticks out")
                path.append(Slice(event["name"], start, end, [s.name for s in path], event))
                tracks[names[track]].append(path[-1])
        return tracks

    def test_a_track_a_thread_and_a_slice_a_call(self):
        tracks = self.timeline(calls())
        self.assertEqual({name: collections.Counter(s.name for s in slices)
                          for name, slices in tracks.items()},
                         {"export_scenes": {"getppid": 100, "chdir": 3, "clock_nanosleep": 1},
                          "helper": {"getuid": 5}})
        *_, failed, nap = tracks["export_scenes"]
        self.assertGreaterEqual(nap.end - nap.start, 20000)
        self.assertIn("ENOENT", failed.event["args"]["result"])
        self.assertIn("fail_to_enter ← main", failed.event["args"]["stack"])
        self.assertEqual(self.file["otherData"]["quality"]["lost"], 0)

    def test_waits_lie_inside_their_calls(self):
        tracks = self.timeline(calls(options=("--off-cpu", "-e", "syscalls:clock_nanosleep")))
        waits = [s for s in tracks["export_scenes"]
                 if s.name.startswith("[blocked") and s.parents == ["clock_nanosleep"]]
        self.assertEqual([wait.event["cat"] for wait in waits], ["off-cpu"])
        self.assertIn("take_nap", waits[0].event["args"]["stack"])

    @host_only
    def test_wall_time_is_a_flame_chart(self):
        slices = self.timeline(recording("busy", options=("--wall",)))["export_scenes"]
        turns = [s.name for s in slices if s.name in ("burn", "take_nap") and "main" in s.parents]
        self.assertRegex(" ".join(turns), r"^((burn )+(take_nap ?)+){3}$")
        naps = [s for s in slices if s.name == "[blocked in clock_nanosleep]"]
        self.assertEqual(["take_nap" in nap.parents for nap in naps], [True] * 3)

    @host_only
    def test_other_samples_are_instants_and_pairs_asynchronous(self):
        source = calls(options=("-e", "sched:sched_process_exec,sched:sched_process_exit"))
        self.timeline(source)
        self.assertEqual([e["args"]["fields"]["comm"] for e in self.events
                          if e["ph"] == "i" and e["name"].endswith("exit")],
                         ["helper", "export_scenes"])
        self.timeline(source, "--pair", "sched_process_exec,sched_process_exit,pid")
        begin, end = (e for e in self.events if e["ph"] in "be")
        self.assertEqual(begin["id"], end["id"])
        self.assertGreaterEqual(end["ts"] - begin["ts"], 20000)

    @host_only
    def test_limit_is_said_and_leaves_a_whole_file(self):
        tracks = self.timeline(calls(), "--limit", "40")
        self.assertEqual(len(tracks["export_scenes"]), 40)
        self.assertEqual(self.file["otherData"]["left_out"], 69)
        mark, = (e["name"] for e in self.events if e.get("s") == "g")
        self.assertIn("leaves out 69", mark)
        self.assertIn(mark, self.stderr)

    @host_only
    def test_hosts_have_processes_of_their_own(self):
        self.timeline(calls(3, 4, host="alpha"), "-i", calls(1, 2, host="beta"))
        self.assertEqual({e["args"]["name"]: e["pid"] // 10**7 for e in self.events
                          if e["name"] == "process_name"},
                         {f"alpha: {workload('export_scenes')} calls 3 4": 0,
                          f"beta: {workload('export_scenes')} calls 1 2": 1})

    def test_hostile_names(self):
        tracks = self.timeline(hostile())
        self.assertEqual(len(tracks), len(HOSTILE))
        self.assertIn(HOSTILE_FUNCTION, tracks["\x1b[2J\n\t;"][0].event["args"]["stack"])
        self.assertIsNone(re.search(rb"[\0-\t\x0b-\x1f<]/?\w", Path("a.json").read_bytes()))


if __name__ == "__main__":
    main()

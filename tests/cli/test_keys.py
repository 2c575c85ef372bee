"""Files, callers and the one filter, in every command, on scenes whose answers are known."""

import json
import re
from pathlib import Path

from harness import (ROOT, TPPROF, TRACEFS, TestCase, host_only, live, main, run, skip_optional, start, tpprof,
                     unless_stalled, workload)

MS = 1_000_000
SKIPPED = 77


def play(scene, *command):
    result = tpprof(*command, "--", workload("file_scenes"), scene, status=(0, SKIPPED))
    if result.returncode == SKIPPED:
        skip_optional(f"this kernel refuses the scene '{scene}'")
    return result


def require_paths():
    if "_val" not in (TRACEFS / "events/syscalls/sys_enter_openat/format").read_text():
        skip_optional("this kernel's tracepoints do not copy paths")


def rows(keys, *options, value="count"):
    found = tpprof("report", "--json", "--sort", keys, *options).json()["rows"]
    return {tuple(row["keys"].values()): row[value] for row in found}


def files_by_length(*command):
    calls = tpprof("trace", "--json", "-o", "-", "-e", "write", *command).json_lines()
    return {call["args"]["count"]: call["args"].get("fd_path") for call in calls}


@live
class Files(TestCase):
    def test_a_recording_of_one_syscall_names_its_files(self):
        require_paths()
        play("syncs", "record", "-e", "syscalls:fsync,syscalls:write")
        self.assertEqual(rows("file,caller", "-e", "fsync"),
                         {("journal", "save_journal"): 3, ("index", "save_index"): 1})
        self.assertEqual(rows("syscall", "--where", "file ~ 'jour*'"), {("fsync",): 3, ("write",): 1})
        self.assertEqual(files_by_length("-i", "perf.data"), {1: "journal", 2: "reused"})
        self.assertIn("journal", tpprof("export", "--format", "svg", "--by", "file").stdout)
        timeline = tpprof("export", "--format", "trace-event").json()["traceEvents"]
        self.assertEqual(sum(event.get("args", {}).get("file") == "journal" for event in timeline), 4)
        self.assertIn("'file'", tpprof("report", "--json", "--where", "path == journal").stderr)

    def test_attaching_to_a_busy_program_shows_no_refused_calls(self):
        busy = start("dd", "if=/dev/zero", "of=/dev/null", "bs=1")
        tpprof("record", "-e", "syscalls:*", "--call-graph", "none", "-p", busy.pid, "--duration", "20ms")
        quality = tpprof("report", "--json").json()["quality"]
        self.assertEqual(quality["without_enter"], 0)

    def test_the_added_events_stay_out_of_sight(self):
        result = play("syncs", "record", "-e", "syscalls:fsync")
        self.assertRegex(result.stderr, r"\b8 samples")
        names = {"syscalls:sys_enter_fsync", "syscalls:sys_exit_fsync"}
        self.assertEqual({line["event"] for line in tpprof("script", "--json").json_lines()}, names)
        self.assertEqual({event["name"] for event in tpprof("report", "--json").json()["events"]}, names)

    def test_a_descriptor_from_before_the_command(self):
        with open("given", "w") as given:
            tpprof("record", "-e", "syscalls:write", "echo", stdout=given)
        self.assertEqual(rows("file"), {(str(self.dir / "given"),): 1})
        tpprof("record", "-e", "syscalls:write", "echo")
        self.assertRegex(next(iter(rows("file")))[0], r"^pipe:\d+$")

    def test_without_the_closes_it_says_why_there_are_no_names(self):
        play("syncs", "record", "--no-files", "-e", "syscalls:write")
        self.assertEqual(files_by_length("-i", "perf.data"), {1: None, 2: None})
        self.assertIn("--no-files", tpprof("report", "--json", "--sort", "file").stderr)

    def test_each_rotated_file_has_the_names(self):
        require_paths()
        play("long", "record", "-e", "syscalls:write", "--switch-output", "100ms")
        parts = [rows("file", "-i", path) for path in sorted(Path().glob("perf.data.*"))]
        self.assertGreater(sum(map(bool, parts)), 1)
        self.assertEqual({key for part in parts for key in part}, {("first",)})
        self.assertEqual(sum(count for part in parts for count in part.values()), 8)

    def test_names_follow_tables_that_are_shared_split_or_closed_unseen(self):
        require_paths()
        for scene, names in (("share", {1: "second", 2: "second"}),
                             ("split", {1: "second", 2: "first"}),
                             ("ring", {1: "first", 2: None, 3: "second"})):
            for events in ("syscalls:write", "syscalls:*"):
                with self.subTest(scene, events=events):
                    play(scene, "record", "-e", events)
                    self.assertEqual(files_by_length("-i", "perf.data"), names)


@live
class Waits(TestCase):
    def test_a_wait_has_its_calls_path_arguments_and_result(self):
        for mode in ("--wall", "--off-cpu"):
            with self.subTest(mode):
                Path("fifo").unlink(missing_ok=True)
                play("waits", "record", mode)
                blocked = ("--where", "state == blocked && duration > 20ms")
                self.assertEqual(rows("op,errno", *blocked, "--where", "errno"), {(128, "ETIMEDOUT"): 1})
                self.assertIn("FUTEX_WAIT|FUTEX_PRIVATE_FLAG",
                              tpprof("report", "--stdio", "--sort", "op", *blocked).stdout)
                self.assertIn(("[blocked in openat]", 3), rows("sym,ret", *blocked))
                require_paths()
                self.assertIn(("fifo", "fifo", "openat"), rows("path,file,syscall", *blocked))

    @host_only
    def test_a_window_of_time_cuts_waits_but_not_calls(self):
        tpprof("record", "--wall", "sleep", "1")
        asleep = ("--where", "state == blocked && duration > 500ms")
        with unless_stalled():
            self.assertEqual(rows("state", *asleep, "--time", "+0.5s,+0.75s", value="weight"),
                             {("blocked",): 250 * MS})
        start, = rows("state", *asleep, "--time", "+0s,+0.6s", value="weight").values()
        self.assertLess(start, 600 * MS)
        call, = rows("syscall", "-e", "*sleep", "--time", "+0s,+0.6s", value="weight").values()
        self.assertGreaterEqual(call, 1000 * MS)


@live
class Selection(TestCase):
    def test_every_command_takes_the_same_syscalls(self):
        play("syncs", "record", "-e", "%desc")
        for words in ("fsync", "fs?nc", "syscalls:fsync", "SYSCALLS:FSYNC"):
            self.assertEqual(rows("syscall", "-e", words), {("fsync",): 4}, words)
        by_class = rows("syscall", "-e", "%file")
        self.assertIn(("openat",), by_class)
        self.assertNotIn(("fsync",), by_class)
        self.assertEqual(set(rows("syscall")) - set(rows("syscall", "-e", "!fsync, write")),
                         {("fsync",), ("write",)})
        self.assertRegex(play("syncs", "stat", "-e", "fsyn*").stderr, r"4 +4 +syscalls:fsync")
        for command in (("record", "true"), ("report",), ("trace", "true")):
            tpprof(command[0], "-e", "%fiel", *command[1:], status=2)

    def test_trace_takes_where(self):
        def lines(*options):
            return play("syncs", "trace", *options).stderr

        self.assertEqual(re.findall(r"(\w+)\(.* = (\d+)", lines("--where", "syscall == write && ret > 1")),
                         [("write", "2")])
        self.assertEqual(lines("-k", "--where", "caller == save_index").count("fsync("), 1)
        summary = json.loads(lines("-s", "--json", "--where", "stack == save_journal"))
        self.assertEqual([(row["name"], row["calls"]) for row in summary["syscalls"]], [("fsync", 3)])
        self.assertIn("curly", tpprof("trace", "--where", "file == “a”", "true", status=2).stderr)

    def test_calls_that_seccomp_refuses_are_counted(self):
        for selection in ((), ("-e", "getppid")):
            summary = play("refused", "trace", "-s", "--json", *selection).json("stderr")
            row, = (row for row in summary["syscalls"] if row["name"] == "getppid")
            self.assertEqual((row["calls"], row["errors"]), (5, 4))
            self.assertEqual(summary["quality"]["without_enter"], 4)
        self.assertEqual(play("refused", "trace", "--failed").stderr.count("getppid(?) = -1 EROFS"), 4)


@live
class Frames(TestCase):
    def test_source_files_offsets_and_user_frames(self):
        play("waits", "record", "--off-cpu")
        self.assertIn(("file_scenes.c",), rows("srcfile", "--children"))
        places = [name for name, in rows("symoff", "--children")]
        self.assertTrue(any(re.fullmatch(r"waits\+0x[0-9a-f]+", name) for name in places), places)
        self.assertIn(("[kernel.kallsyms]",), rows("dso", "--children"))
        self.assertNotIn(("[kernel.kallsyms]",), rows("dso", "--children", "--user-frames"))
        self.assertEqual(rows("caller", value="weight"), rows("caller", "--user-frames", value="weight"))


class Help(TestCase):
    def test_help_completion_and_manual_have_the_same_keys(self):
        listed = tpprof("report", "--help").stdout.split("\nKeys:\n")[1].split("\n\n")[0]
        keys = re.findall(r"^  ([a-z_]+) ", listed, re.M)
        self.assertLessEqual({"file", "caller", "srcfile", "symoff", "stack"}, set(keys))
        offered = run(TPPROF, "complete", "--", "report", "--sort", "").stdout
        self.assertEqual(set(keys), {line.split("\t")[0] for line in offered.splitlines() if "\t" in line})
        text = (ROOT / "man/tpprof-report.1").read_text()
        for key in keys:
            self.assertRegex(text, rf"\.It Li .*\b{key}\b")


if __name__ == "__main__":
    main()

"""tpprof record: what reaches the file, from which targets, and how a recording ends."""

import os
import re
import shutil
import signal
import stat
from collections import Counter
from pathlib import Path

from capturing import ENTER, EXIT, PARANOID, attach, counted, detach, folded, frames, release
from capturing import report, samples, samples_in, start_waiting, threads_of, weight_under
from harness import NOBODY, TPPROF, Terminal, TestCase, finish, guest_only, host_only, live, main
from perf_data import without_context
from harness import needs, needs_perf, public, run, skip_if_nosuid, skip_optional, start, tpprof
from harness import unsanitized, workload

GETPPID = ("-e", "syscalls:getppid")


def record(*arguments, **options):
    """Returns the samples of each event."""
    tpprof("record", *arguments, **options)
    return samples_in(report())


@live
class Events(TestCase):
    def test_pairs_of_threads_and_children(self):
        result = tpprof("record", *GETPPID, *counted("children=2", "threads=3", "getppid=10"))
        summary = report()
        self.assertEqual(samples_in(summary), {ENTER: 120, EXIT: 120})
        self.assertEqual([summary["quality"][key] for key in ("complete", "lost", "stacks")],
                         [True, 0, 120])
        self.assertRegex(result.stderr, r"\Atpprof: wrote 240 samples to perf.data \(.*\)\n\Z")
        self.assertEqual(stat.S_IMODE(os.stat("perf.data").st_mode), 0o600)

    @needs_perf
    def test_perf_reads_the_same_samples(self):
        for options in ((), ("--no-compress",), ("--call-graph", "fp,defer"), ("--aux-sample=0",),
                        ("--keep-stack-bytes",), ("--wall",)):
            with self.subTest(options):
                tpprof("record", *options, *GETPPID, *counted("threads=1", "getppid=50"))
                theirs = run("perf", "script", "-F", "event")
                names = Counter(re.findall(r"^ *(\S+): *$", theirs.stdout, re.M))
                self.assertEqual(without_context(names, options), samples_in(report()))
                self.assertEqual((names[ENTER], theirs.stderr), (100, ""))

    @host_only
    def test_filtered_half_leaves_no_orphans(self):
        kept = record("-e", "syscalls:open", "--filter", "ret >= 0", *counted("sys_open=7"))
        self.assertEqual(kept, {"syscalls:sys_enter_open": 7})
        self.assertEqual(report()["quality"]["unpaired"], 0)

    @host_only
    def test_count_samples_a_tracepoint(self):
        tpprof("record", "-e", ENTER, "-c", 100, *counted("cpu=0", "getppid=1000"))
        self.assertEqual([(event["samples"], event["period"]) for event in report()["events"]
                          if event["name"] == ENTER], [(10, 1000)])

    @host_only
    def test_cpu_is_sampled_by_default(self):
        tpprof("record", "-F", 2000, *counted("spin=100"))
        stacks = folded()
        self.assertGreater(weight_under(stacks, "step_spin"), 0.8 * sum(stacks.values()))

    @host_only
    def test_all_syscalls_fit_in_few_descriptors(self):
        result = tpprof("record", "-e", "syscalls:*", "sh", "-c", 'ulimit -n; exec "$@"', "sh",
                        *counted("getppid=77"), limits={"NOFILE": (16, 4096)})
        self.assertEqual(result.stdout, "16\n")
        self.assertEqual(weight_under(folded("--weight", "count"), "step_getppid"), 77)

    @host_only
    def test_paths_give_way_to_the_limit_on_descriptors(self):
        limit = 24 + 6 * os.cpu_count()
        # Without stacks, because this user's rings are too small for a burst of stack copies.
        tpprof("record", "-e", "syscalls:*", "--call-graph", "none", *counted("getppid=77"),
               limits={"NOFILE": limit}, capabilities=["perfmon", "dac_read_search"])
        calls = tpprof("report", "--json", "-e", "syscalls:getppid").json()["syscalls"]
        self.assertEqual([row["calls"] for row in calls], [77])

    @host_only
    @needs("objcopy")
    def test_missing_names_are_explained_at_once(self):
        Path("wrong.debug").write_bytes(counted()[0].read_bytes())
        run("objcopy", "--strip-all", "--add-gnu-debuglink=wrong.debug", *counted(), "bare")
        Path("wrong.debug").write_bytes(TPPROF.read_bytes())
        self.assertIn("wrong.debug", tpprof("record", "-e", ENTER, "./bare", "getppid=1").stderr)

    @host_only
    def test_32_bit_calls_are_recorded_or_warned_of(self):
        program = workload("counted32")
        self.assertEqual(record("-e", "syscalls:getpid", program)["raw_syscalls:sys_enter"], 1000)
        result = tpprof("record", "-e", "syscalls:getpid", "sh", "-c", f"{program}; true")
        self.assertRegex(result.stderr, r"process \d+ is a 32-bit program")

    @host_only
    def test_long_strings_wrap_a_small_ring(self):
        directory = Path(*["d" * 200] * 19)
        directory.mkdir(parents=True)
        path = directory / ("p" * 180)
        path.symlink_to(workload("counted"))
        tpprof("record", "-m", 8, "--call-graph", "none", "-e", "sched:sched_process_exec",
               "sh", "-c", 'for i in 1 2 3 4 5 6 7 8 9 10; do "$0" sleep=5; done', path)
        names = [sample["fields"]["filename"] for sample in samples()]
        self.assertEqual(len(names) + report()["quality"]["lost"], 11)
        self.assertEqual(set(names[1:]), {str(path)})

    @host_only
    def test_empty_aux_samples_need_no_leader(self):
        tpprof("record", "--aux-sample=0", "-e", ENTER, *counted("getppid=3"))
        self.assertEqual([(sample["aux_size"], "main" in frames(sample)) for sample in samples()],
                         [(0, True)] * 3)


@live
class Stacks(TestCase):
    @host_only
    def test_stack_bytes_are_stored_only_on_request(self):
        for options, expected in (((), False), (("--keep-stack-bytes",), True)):
            tpprof("record", "--no-compress", *options, "-e", ENTER, *counted("secret"))
            self.assertEqual(b"a secret" in Path("perf.data").read_bytes(), expected)

    @host_only
    def test_stacks_stay_whole_across_an_exec_at_the_same_addresses(self):
        """The recorder learns where a busy process's stack begins, which an exec moves."""
        if not Path("/usr/bin/setarch").exists():
            skip_optional("needs setarch")
        script = 'i=0; while [ $i -lt 100 ]; do i=$((i + 1)); : >/dev/null; done; exec env -i "$@"'
        tpprof("record", "-e", "syscalls:sys_enter_openat", "setarch", "-R", "sh", "-c", script,
               "sh", *counted("open=1500"), env={"PADDING": "x" * 1000})
        self.assertEqual(report()["quality"]["truncated_stacks"], 0)
        self.assertEqual(weight_under(folded(), "step_open"), 1500)

    @host_only
    def test_samples_without_stacks_carry_their_names(self):
        program = Path("program").resolve()
        shutil.copy(workload("counted"), program)
        tpprof("record", "--call-graph", "none", "-e", "page-faults:u", "-c", 1, program, "fault=50")
        program.unlink()
        self.assertAlmostEqual(weight_under(folded(), "step_fault"), 50, delta=2)

    @host_only
    @needs_perf
    def test_stacks_from_frame_pointers_are_not_passed_off_as_whole(self):
        for recorder, mode, count in ((TPPROF, "fp", 5), (TPPROF, "auto", 0), ("perf", "fp", 5),
                                      ("perf", "dwarf", 0)):
            options = ("--no-bpf-event", "-N") if recorder == "perf" else ()
            run(recorder, "record", *options, "-o", "perf.data", "--call-graph", mode, "-e", ENTER,
                *counted("getppid=5"))
            self.assertEqual(report()["quality"]["frame_pointer_stacks"], count, (recorder, mode))
        tpprof("record", "-o", "fp.data", "--call-graph", "fp", "-e", ENTER, *counted("getppid=3"))
        mixed = tpprof("report", "--json", "-i", "fp.data", "perf.data").json()["quality"]
        self.assertEqual((mixed["frame_pointer_stacks"], mixed["stacks"]), (3, 8))

    @host_only
    def test_depth_options(self):
        for options, depth in ((("-e", ENTER, "--max-stack", 5), 5),
                               (("-e", ENTER + "/max-stack=6,call-graph=fp/"), 6),
                               (("-e", ENTER, "--call-graph", "fp,7"), 7)):
            with self.subTest(options):
                tpprof("record", *options, *counted("deep=50"))
                ((stack, _),) = folded().items()
                self.assertEqual(stack.split(";")[1], "[truncated]")
                self.assertEqual(len(stack.split(";")), 2 + depth)

    @host_only
    def test_depth_beyond_the_sysctl_needs_unwinding(self):
        deeper = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text()) + 100
        work = ("-e", ENTER, "--max-stack", deeper, *counted(f"deep={deeper - 20}"))
        self.assertRegex(tpprof("record", "--call-graph", "fp", *work, status=1).stderr,
                         f"(?s)perf_event_max_stack={deeper}.*EBUSY")
        tpprof("record", *work)
        self.assertEqual(frames(samples()[0]).count("step_deep"), deeper - 20)

    def test_deferred_chains_are_merged_or_done_without(self):
        result = tpprof("record", "--call-graph", "fp,defer", *GETPPID, *counted("deep=300"))
        names = frames(samples()[0])
        if "cannot defer" in result.stderr:
            self.assertGreater(names.count("step_deep"), 100)
        else:
            self.assertEqual((names.count("step_deep"), "main" in names), (299, True))


@live
class Waiting(TestCase):
    @host_only
    def test_off_cpu_time_goes_to_the_sleeper(self):
        tpprof("record", "--off-cpu", *counted("sleep=100"))
        self.assertGreater(weight_under(folded(), "step_sleep"), 90e6)

    @host_only
    def test_wall_has_running_and_waiting(self):
        tpprof("record", "--wall", *counted("sleep=100", "spin=60"))
        stacks = folded()
        self.assertGreater(weight_under(stacks, "step_sleep"), 90e6)
        self.assertGreater(weight_under(stacks, "step_spin"), 45e6)

    def test_threads_blocked_before_attaching_have_their_stacks(self):
        target = start_waiting("threads=1", threads=2)
        for options in (("--off-cpu",), ("-e", "syscalls:read")):
            with self.subTest(options):
                result = tpprof("record", *options, "--duration", "100ms", "-p", target.pid)
                self.assertIn("2 threads that had been waiting", result.stderr)
                self.assertGreater(weight_under(folded(), "step_wait"), 2 * 90e6)


@live
class Targets(TestCase):
    @host_only
    def test_process_with_present_and_future_threads(self):
        target = start_waiting("getppid=99", "threads=2", then=("threads=1", "getppid=10"), threads=3)
        recording = attach("record", *GETPPID, "-p", target.pid)
        release(target)
        finish(recording)
        self.assertEqual(samples_in(report()), {ENTER: 60, EXIT: 60})
        self.assertEqual(weight_under(folded("--weight", "count"), "step_getppid"), 60)

    @host_only
    def test_one_thread(self):
        target = start_waiting("threads=2", then=("getppid=10",), threads=3)
        tid = threads_of(target)[1]
        recording = attach("record", "-e", ENTER, "-t", tid)
        release(target)
        finish(recording)
        self.assertEqual(Counter((sample["tid"], sample["comm"]) for sample in samples()),
                         {(tid, "counted"): 10})

    @host_only
    def test_attaching_in_a_storm_of_threads_records_nothing_twice(self):
        target = start_waiting("storm", "threads=8", then=("getppid=10",), threads=9)
        recording = attach("record", "-e", ENTER, "-p", target.pid)
        release(target)
        finish(recording)
        self.assertEqual(samples_in(report()), {ENTER: 90})

    def record_until_ready(self, command):
        """The recorder tells a new privilege from an exit by finding the process alive, so this
        one lives until the recording is over."""
        alive, until_closed = os.pipe()
        self.addCleanup(os.close, until_closed)
        with open(alive) as stdin:
            return tpprof("record", "-e", ENTER, "sh", "-c",
                          f"{{ {command} ready wait <&3 2>&- & }} 3<&0 | read line", stdin=stdin)

    def test_set_id_child_is_not_missed_silently(self):
        skip_if_nosuid()
        shutil.copy(workload("counted"), "program")
        os.chown("program", 0, NOBODY)
        for mode, kept in ((0o755, 5), (0o2755, 0)):
            os.chmod("program", mode)
            result = self.record_until_ready("./program getppid=5")
            self.assertEqual(weight_under(folded(), "step_getppid"), kept)
            self.assertEqual("1 process not followed" in result.stderr, not kept)
            self.assertEqual(report()["quality"]["privileged_processes"], not kept)

    @host_only
    def test_nor_is_one_that_becomes_root_like_the_recorder(self):
        skip_if_nosuid()
        shutil.copy(workload("counted"), "program")
        # Only the test's own user may run it.
        os.chown(".", NOBODY, 0)
        os.chmod(".", 0o700)
        os.chmod("program", 0o6755)
        result = self.record_until_ready(
            f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups env ./program")
        self.assertIn("1 process not followed", result.stderr)

    def test_children_that_outlive_the_command_are_told_of(self):
        """The child lives until its input ends, and its output does not hold the pipes open."""
        for ending, outlived in (("exit", True), ("kill $!; wait", False)):
            for command in ("record", "stat", "trace"):
                event = "getppid" if command == "trace" else ENTER
                reader, writer = os.pipe()
                result = tpprof(command, "-e", event, "sh", "-c",
                                f"exec 3<&0; cat <&3 >/dev/null 2>&1 & {ending}", stdin=reader)
                os.close(reader)
                os.close(writer)
                self.assertEqual("left children running" in result.stderr, outlived, command)
            self.assertEqual(report()["quality"]["outlived_commands"], outlived)

    @guest_only
    def test_reused_pid_is_another_process(self):
        script = """for program in ./first ./second; do
                        echo 99 >/proc/sys/kernel/ns_last_pid; $program getppid=2
                    done"""
        for name in ("first", "second"):
            Path(name).symlink_to(workload("counted"))
        run("unshare", "-pf", "--mount-proc", TPPROF, "record", "-e", ENTER, "--filter",
            'comm != "sh"', "sh", "-c", script)
        self.assertEqual([(sample["pid"], sample["comm"], "main" in frames(sample))
                          for sample in samples()],
                         [(100, "first", True)] * 2 + [(100, "second", True)] * 2)

    @host_only
    def test_ordinary_user_within_the_lock_limit(self):
        if PARANOID > 2:
            skip_optional("needs kernel.perf_event_paranoid of 2 or less")
        tpprof("record", *counted("spin=50"), user=True, limits={"MEMLOCK": 0})
        self.assertGreater(weight_under(folded(), "step_spin"), 0)
        result = tpprof("record", "-m", "64M", "true", user=True, limits={"MEMLOCK": 0}, status=1)
        self.assertRegex(result.stderr, "(?s)cannot lock.*ulimit -l")

    @guest_only
    def test_rings_make_the_most_of_the_usual_lock_limit(self):
        """As a user of its own, since all of a user's rings share an allowance."""
        maps = run("setpriv", "--reuid", NOBODY - 1, public(TPPROF), "record", "-o", "/dev/null",
                   "-e", "page-faults:u", "-c", 1, "sh", "-c", "cat /proc/$PPID/maps",
                   limits={"MEMLOCK": 8 << 20}).stdout
        sizes = [int(end, 16) - int(begin, 16)
                 for begin, end in re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M)]
        self.assertEqual(max(sizes) >> 20, 4)


@live
@host_only
class Endings(TestCase):
    def test_signals_finish_the_file_and_reach_the_command(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            recording = start(TPPROF, "record", "-e", ENTER,
                              *counted("getppid=4", "ready", "sleep=100000"))
            recording.stdout.readline()
            recording.send_signal(number)
            finish(recording, 128 + number)
            summary = report()
            self.assertEqual((samples_in(summary), summary["quality"]["complete"]),
                             ({ENTER: 4}, True))

    def test_duration_ends_a_command_and_spares_a_process(self):
        tpprof("record", "--duration", "50ms", "sleep", 1000)
        target = start_waiting()
        detach(attach("record", "-p", target.pid))
        self.assertIsNone(target.poll())

    @unsanitized
    def test_command_that_must_be_killed_is_told_of(self):
        recording = start(TPPROF, "record", "sh", "-c", "trap '' TERM; echo; exec sleep 1000")
        recording.stdout.readline()
        recording.terminate()
        self.assertIn("still ran 5 seconds after SIGTERM", finish(recording, 137).stderr)
        self.assertTrue(report()["quality"]["complete"])

    def test_exit_status_is_the_command_s(self):
        self.assertEqual(record("-e", ENTER, *counted("getppid=1", "exit=42"), status=42), {ENTER: 1})

    def test_earlier_recording_gives_way_only_to_one_that_starts(self):
        Path("perf.data").write_text("earlier")
        tpprof("record", "no-such-program", status=127)
        tpprof("record", "-e", "no-such-event", "true", status=2)
        tpprof("record", "-p", 2**31 - 1, status=1)
        self.assertEqual((os.listdir(), Path("perf.data").read_text()), (["perf.data"], "earlier"))
        tpprof("record", "true")
        self.assertEqual(Path("perf.data.old").read_text(), "earlier")

    def test_refusals_come_before_the_command(self):
        Path("no-pmus").mkdir()
        for arguments, status, words in (
                (("-o", "missing/file"), 1, "missing/file"),
                ((*GETPPID, "-c", 10), 2, "pair cannot be sampled"),
                (("-F", 99, "-c", 10), 2, "give one of them"),
                (("-m", 1), 2, "the minimum is -m 16"),
                (("--call-graph", "lbr"), 2, "not a way to get stacks"),
                (("--switch-output", "10"), 2, "a time or a size"),
                (("--switch-output", "1s", "-o", "-"), 2, "cannot rename"),
                (("--aux-sample", *GETPPID), 1, "Intel PT"),
                ((*GETPPID, "--filter", "rte < 0"), 2, "did you mean ret")):
            with self.subTest(arguments):
                result = tpprof("record", *arguments, "touch", "ran", status=status,
                                env={"TPPROF_SYSFS": "no-pmus"})
                self.assertIn(words, result.stderr)
                self.assertEqual(os.listdir(), ["no-pmus"])

    @unsanitized
    def test_terminal_shows_progress(self):
        terminal = Terminal(TPPROF, "record", *GETPPID, *counted("getppid=21", "wait"))
        terminal.wait_for(re.compile(r"\[\d+s: 42 events, .*B, 0 lost\]"))
        terminal.press("C-c")
        self.assertEqual(terminal.wait_for_exit(), 130)
        self.assertRegex(terminal.screen(), r"\A[^[]*wrote 42 samples[^[]*\Z")


if __name__ == "__main__":
    main()

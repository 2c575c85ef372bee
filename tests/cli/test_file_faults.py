"""Recordings that were killed, cut or damaged, and places where they cannot be written."""

import os
import random
import shutil
import signal
import struct
from functools import cache
from pathlib import Path

import perf_data as perf
from harness import (NOBODY, SHARED, TPPROF, TestCase, finish, host_only, live, main, needs,
                     needs_perf, needs_tracefs, run, start, tpprof, unsanitized, wait_until,
                     workload)
from perf_data import Recording, blocks_of, counts, perf_counts, report, save, without_context

ENTER = "syscalls:sys_enter_getppid"
CALLS = 12000
MEMORY_CAP = {"AS": 256 << 20}


def loop(calls=CALLS):
    return workload("bench_loop"), calls, 4


def record(*arguments, **options):
    return tpprof("record", "-e", ENTER, "--call-graph", "fp", *arguments, **options)


@cache
def recorded(*options):
    record(*options, "-o", SHARED / "original", *loop())
    data = (SHARED / "original").read_bytes()
    return data, blocks_of(data)


def made_up(samples):
    recording = Recording()
    event = recording.event("cpu-clock")
    for time in range(1, samples + 1):
        recording.sample(event, time)
    return recording


class Checks(TestCase):
    def assert_incomplete(self, answer, samples, notice="is incomplete"):
        self.assertEqual((answer["samples"], answer["quality"]["complete"]), (samples, False))
        self.assertIn(notice, answer["notices"])

    def assert_named(self, path="perf.data"):
        for line in tpprof("report", "--folded", "-i", path).stdout.splitlines():
            self.assertRegex(line, r"^bench_loop;.*\bmain;step_\d;.*getppid \d+$")

    def assert_perf_reads_a_copy(self, samples, complete=True):
        tpprof("export", "--format", "perf", "-o", "copy")
        self.assertEqual(perf_counts("copy"), {ENTER: samples})
        self.assertNotIn(perf.COMPRESSED,
                         {type for _, type, _, _ in perf.data_records(Path("copy").read_bytes())})
        answer = report("copy")
        self.assertEqual((answer["samples"], answer["quality"]["complete"]), (samples, complete))


@needs_tracefs
@needs("zstd")
class CutOrDamaged(Checks):
    def test_cut_keeps_every_whole_block(self):
        dice = random.Random(1)
        for data, blocks in (recorded(), recorded("--no-compress")):
            self.assertEqual(sum(block.samples for block in blocks), CALLS)
            edges = [block.end + step for block in (blocks[1], blocks[-1]) for step in (-1, 0, 1)]
            for size in (*edges, len(data) - 1, *dice.sample(range(blocks[0].start, len(data)), 4)):
                self.assert_incomplete(report(save(data[:size])),
                                       sum(block.samples for block in blocks if block.end <= size))

    def test_recordings_that_were_concatenated(self):
        record("-o", "-", *loop(), stdout=(piped := open("piped", "wb")))
        piped.close()
        for data in (recorded()[0], Path("piped").read_bytes()):
            self.assertEqual(report(save(data))["notices"], "")
            answer = report(save(data + data))
            self.assertEqual(answer["samples"], CALLS)
            self.assertIn("only the first was read", answer["notices"])

    def test_damaged_block_costs_only_itself(self):
        dice = random.Random(2)
        for data, blocks in (recorded(), recorded("--no-compress")):
            for block in (blocks[0], blocks[1], blocks[-2], blocks[-1]):
                for at in (block.start + 6, dice.randrange(block.start, block.end)):
                    answer = report(save(data[:at] + bytes([data[at] ^ 0xff]) + data[at + 1:]))
                    self.assert_incomplete(answer, CALLS - block.samples, "1 damaged block")
                    self.assertEqual(answer["quality"]["damaged_blocks"], 1)
                self.assert_named()

    def test_blocks_that_are_missing_or_repeated(self):
        data, blocks = recorded()
        second, third = blocks[1:3]
        answer = report(save(data[:second.start] + data[third.end:]))
        self.assert_incomplete(answer, CALLS - second.samples - third.samples, "2 damaged blocks")
        self.assert_incomplete(report(save(data[:third.end] + data[second.start:])), CALLS, "damaged")

    def test_damaged_description_has_a_second_copy(self):
        data, _ = recorded()
        answer = report(save(data[:200] + bytes(100) + data[300:]))
        self.assert_incomplete(answer, CALLS, "the other copy was used")
        self.assert_named()

    @needs_perf
    def test_perf_reads_the_original_and_any_copy(self):
        for data, blocks in (recorded(), recorded("--no-compress")):
            self.assertEqual(perf_counts(save(data)), {ENTER: CALLS})
            first, second, third, fourth = blocks[:4]
            save(data[:second.start + 50] + b"damage" + data[second.start + 56:fourth.end - 1])
            self.assert_perf_reads_a_copy(first.samples + third.samples, complete=False)
            self.assert_named("copy")


class FilesOfPerf(Checks):
    def test_cut(self):
        recording = made_up(10)
        for data in (recording.file(), recording.pipe()):
            self.assert_incomplete(report(save(data[:data.index(recording.records[7]) + 9])), 7)

    def test_recorder_that_never_finished(self):
        recording = made_up(10)
        data = recording.file()
        end = data.index(recording.records[-1]) + len(recording.records[-1])
        self.assert_incomplete(report(save(data[:48] + bytes(8) + data[56:end])), 10)

    def test_damage_is_stepped_over(self):
        recording = made_up(100)
        recording.records[50] = bytes(len(recording.records[50]))
        self.assert_incomplete(report(save(recording.file())), 99, "1 damaged block")

    def test_what_is_no_recording(self):
        for data, message in ((b"", "it is empty"), (b"some text, long enough\n", "not a recording"),
                              (b"\x1f\x8b\x08", "zcat"), (made_up(1).file()[:150], "cut short")):
            self.assertIn(message, tpprof("report", "-i", save(data), status=1).stderr)
        self.assertIn("tpprof record", tpprof("report", "-i", "missing", status=1).stderr)

    def test_reader_that_has_left(self):
        save(made_up(5000).file())
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        for command in (["script"], ["report"], ["export", "--format", "perf", "-o", "-"]):
            self.assertEqual(tpprof(*command, stdout=writing).stderr, "")
            self.assertEqual(run("sh", "-c", '"$@" >&-', "sh", TPPROF, *command).stderr, "")


@unsanitized
class Limits(Checks):
    def assert_refused(self, message, size=None):
        """The file grows to the size with a hole, so that what it claims is really there."""
        if size:
            os.truncate("perf.data", size)
        self.assertRegex(tpprof("report", status=1, limits=MEMORY_CAP).stderr, message)

    def patched(self, offset, value):
        data = bytearray(made_up(1).file())
        struct.pack_into("<Q", data, offset, value)
        return save(data)

    def test_events_ids_and_attrs(self):
        for offset, value, limit in ((32, 144 << 24, "events, and the limit is 65,536"),
                                     (16, 1 << 30, "attr, and the limit is 4,096"),
                                     (248, 1 << 31, "ids, and the limit is 2,097,152")):
            self.patched(offset, value)
            self.assert_refused(limit, 1 << 32)

    def test_feature(self):
        data = made_up(1).file()
        self.patched(sum(struct.unpack_from("<QQ", data, 40)) + 8, 1 << 31)
        self.assert_refused("feature section, and the limit is 67,108,864", 1 << 32)

    def test_payloads(self):
        for type, body, limit in ((perf.AUXTRACE, struct.pack("<Q32x", 1 << 31), "256.0 MiB"),
                                  (perf.TRACING_DATA, struct.pack("<Q", 1 << 31), "64.0 MiB")):
            recording = made_up(1)
            recording.add(type, body)
            save(recording.pipe())
            self.assert_incomplete(report(limits=MEMORY_CAP), 1)
            self.assert_refused(f"in one piece, and the limit is {limit}", 1 << 32)

    @needs("zstd")
    def test_memory_does_not_follow_the_size(self):
        recording = made_up(0)
        recording.sample(recording.events[0], 1, range(1, 120))
        recording.records = [recording.records[0] * 1000 + recording.encode(perf.ROUND, b"")] * 4
        recording.compress(piece=60000)
        recording.records *= 100
        self.assertEqual(report(save(recording.file()), limits=MEMORY_CAP)["samples"], 400000)


@live
class Recorder(Checks):
    def start_then_idle(self):
        """Returns the recorder, once the file holds the calls of a command that is still running."""
        recorder = start(TPPROF, "record", "-e", ENTER, "--filter", 'comm == "bench_loop"',
                         "--call-graph", "fp", "sh", "-c", '"$@"; exec sleep 1000', "sh", *loop(500))
        recorder.stdout.readline()
        # The file takes its name only once the command is known to have started.
        wait_until(Path("perf.data").exists, "the file")

        def copy_has_them():
            shutil.copyfile("perf.data", "snapshot")
            return report("snapshot")["samples"] == 500
        wait_until(copy_has_them, "the samples to reach the file")
        return recorder

    def test_copy_in_progress_and_kill(self):
        recorder = self.start_then_idle()
        os.killpg(recorder.pid, signal.SIGKILL)
        finish(recorder, -signal.SIGKILL)
        for path in ("snapshot", "perf.data"):
            self.assert_incomplete(report(path), 500)
            self.assert_named(path)
        if shutil.which("perf"):
            self.assert_perf_reads_a_copy(500)

    @host_only
    def test_full_disk(self):
        os.mkdir("small")
        run("mount", "-t", "tmpfs", "-o", "size=256k", "small", "small")
        self.addCleanup(run, "umount", self.dir / "small")
        result = record("--no-compress", "-o", "small/perf.data", *loop(), status=1)
        self.assertRegex(result.stderr, "No space left.*\n.*can be read")
        answer = report("small/perf.data")
        self.assertIn(answer["samples"], range(1000, CALLS))
        self.assert_incomplete(answer, answer["samples"])
        self.assert_named("small/perf.data")

        self.assertIn("No space left", record("-o", "small/perf.data", "true", status=1).stderr)
        self.assertEqual(os.listdir("small"), ["perf.data"])
        self.assertEqual(report("small/perf.data"), answer)

    @host_only
    def test_file_size_limit(self):
        result = record("--no-compress", *loop(), limits={"FSIZE": 200000}, status=1)
        self.assertIn("ulimit -f", result.stderr)
        self.assertGreater(report()["samples"], 1000)

    @host_only
    def test_pipe(self):
        data = record("-o", "-", *loop(), binary=True).stdout
        self.assertEqual(counts(report("-", input=data)), {ENTER: CALLS})
        self.assert_named(save(data))
        self.assert_incomplete(report("-", input=data[:-1]), CALLS)
        if shutil.which("perf"):
            with open("perf.data", "rb") as file:
                self.assertEqual(perf_counts("-", stdin=file), {ENTER: CALLS})

    @host_only
    @needs_perf
    def test_perf_counts_the_same_in_every_kind_of_recording(self):
        for options in (["-e", "syscalls:*"], ["--wall"], ["-e", "{cpu-clock,page-faults}"],
                        ["-e", "page-faults", "--keep-stack-bytes"]):
            tpprof("record", *options, *loop(2000))
            self.assertEqual(without_context(perf_counts("perf.data"), options), counts(report()), options)

    @host_only
    def test_earlier_recording_gives_way_only_to_one_that_starts(self):
        save(b"earlier")
        record("no-such-program", status=127)
        tpprof("record", "-e", "no:such_event", "true", status=(1, 2))
        self.assertEqual(os.listdir(), ["perf.data"])
        self.assertEqual(Path("perf.data").read_bytes(), b"earlier")
        record("true", umask=0)
        self.assertEqual(Path("perf.data.old").read_bytes(), b"earlier")
        self.assertEqual(os.stat("perf.data").st_mode & 0o777, 0o600)

    @host_only
    def test_link_of_another_user(self):
        os.mkdir("private")
        save(b"precious", "private/file")
        save(made_up(1).file(), "input")
        for link, target, output in (("link", "private/file", "link"), ("way", "private", "way/file")):
            os.symlink(target, link)
            os.lchown(link, NOBODY, NOBODY)
            for command in (["record", "-o", output, "true"],
                            ["export", "-i", "input", "--format", "perf", "-o", output],
                            ["export", "-i", "input", "--format", "svg", "-o", output]):
                self.assertIn("belongs to another user", tpprof(*command, status=1).stderr)
        self.assertEqual((os.listdir("private"), Path("link").read_bytes()), (["file"], b"precious"))
        os.lchown("link", 0, 0)
        record("-o", "link", *loop(5))
        self.assertEqual(report("private/file")["samples"], 5)


if __name__ == "__main__":
    main()

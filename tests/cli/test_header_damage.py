"""Damage before a recording's first record, or after its last, is recovered from or reported."""

import struct
from pathlib import Path

from capturing import ENTER, frames, samples
from harness import ROOT, TestCase, main, needs, needs_tracefs, tpprof, workload
from perf_data import Recording, blocks_of, report, save

RECORDINGS = [ROOT / f"tests/data/version{number}.data" for number in (1, 2)]


def zeroed(data, start, size):
    return data[:start] + bytes(size) + data[start + size:]


def stacks(path):
    return tpprof("report", "--folded", "--symfs", ".", "-i", path).stdout


class OwnFiles(TestCase):
    def test_everything_is_recovered_from_the_copy_of_the_preamble(self):
        for recording in RECORDINGS:
            data, whole = recording.read_bytes(), stacks(recording)
            for start, size in ((64, 512), (0, 1024), (8, 200), (40, 100), (72, 32), (0, 8)):
                with self.subTest(recording=recording.name, start=start, size=size):
                    answer = report(save(zeroed(data, start, size)))
                    self.assertRegex(answer["notices"], "damaged description")
                    self.assertFalse(answer["quality"]["complete"])
                    self.assertEqual(stacks("perf.data"), whole)

    def test_damaged_copy_and_both_damaged(self):
        for recording in RECORDINGS:
            data = zeroed(recording.read_bytes(), recording.stat().st_size - 300, 200)
            for damaged in (data, zeroed(data, 64, 512), zeroed(data, 104, 512)):
                self.assertTrue(report(save(damaged))["quality"]["damaged_blocks"])

    def test_first_of_two_recordings_gets_its_own_copy(self):
        first, second = (recording.read_bytes() for recording in RECORDINGS)
        answer = report(save(zeroed(second, 64, 512) + first))
        self.assertEqual(answer["events"], report(RECORDINGS[1])["events"])
        self.assertIn("only the first was read", answer["notices"])

    @needs_tracefs
    @needs("zstd")
    def test_blocks_that_take_mappings_with_them(self):
        """The second program lies where the first did, and its exec is in the damaged blocks."""
        tpprof("record", "--no-compress", "--call-graph", "fp", "-e", ENTER, "setarch", "-R", "sh",
               "-c", '"$0" 5000 4; exec "$1" getppid=5000', workload("bench_loop"), workload("counted"))
        data = Path("perf.data").read_bytes()
        blocks = blocks_of(data)
        exec_block = max(index for index, block in enumerate(blocks[:-1])
                         if b"libc.so" in data[block.start:block.end]
                         and b"counted" in data[block.start:block.end] and block.samples) - 1
        for first, unnamed in ((exec_block - 1, True), (len(blocks) - 6, False)):
            save(data[:blocks[first].start] + data[blocks[first + 3].start:])
            self.assertEqual(frames(samples()[-1])[0], "[unknown]" if unnamed else "getppid")
            self.assertEqual(report()["quality"]["mapping_gaps"], unnamed)


class FilesOfPerf(TestCase):
    def test_damage_is_reported(self):
        recording = Recording()
        event = recording.tracepoint()
        recording.sample(event, 1, raw=recording.tick(1, 2, b"text"))
        data = recording.file()
        attrs, _, data_start, data_size = struct.unpack_from("<4Q", data, 24)
        table = data_start + data_size
        places = {"feature bits": (72, 32), "one feature bit": (73, 1), "attr": (attrs, 64),
                  "event's config": (attrs + 8, 8), "table of features": (table, 16),
                  "event's flags": (attrs + 40, 8), "number of systems": (data.index(b"made_up\0") - 4, 4),
                  "format": (data.index(b"field:u64 large"), 20)}
        self.assertTrue(report(save(data))["quality"]["complete"])
        for name, place in places.items():
            with self.subTest(name):
                answer = report(save(zeroed(data, *place)))
                self.assertIn("damaged description", answer["notices"])
                self.assertFalse(answer["quality"]["complete"])


if __name__ == "__main__":
    main()

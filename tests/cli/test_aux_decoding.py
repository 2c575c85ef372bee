"""script --aux, on a real Intel PT file and on a trace encoded from a single-stepped program."""

import collections
import csv
import shutil

from harness import (CORPUS, SHARED, TestCase, live, main, needs_corpus, run, tool, tpprof,
                     workload, x86_64)


def script(path, form, *options):
    return tpprof("script", "-i", path, "--aux=" + form, *options)


def address(branch, end):
    return int(branch[end]["ip"], 16) if end in branch else 0


@x86_64
class SteppedProgram(TestCase):
    """The samples hold 1,024 bytes each, so the later ones start in the middle of the trace."""

    SHAPES = "recursion 100 callers realigned 8 assembly".split()

    @classmethod
    def setUpClass(cls):
        cls.file = SHARED / "stepped.data"
        cls.steps = run(tool("encode_pt"), cls.file, 1024, workload("stack_shapes"),
                        *cls.SHAPES).json_lines()

    def test_branches_are_the_steps(self):
        samples = script(self.file, "branches", "--json").json_lines()
        self.assertEqual(len(samples), 103)
        for sample, steps in zip(samples, self.steps):
            self.assertEqual([[branch["type"], address(branch, "from"), address(branch, "to")]
                              for branch in sample["aux_branches"]], steps)
        self.assertGreater(min(map(len, self.steps)), 20)

    def test_branches_have_names(self):
        last = script(self.file, "branches").stdout.rstrip().split("\n")[-12:]
        self.assertRegex("\n".join(last), r"call +main\+0x\w+ => assembly\+0x0\n"
                                          r"\tcall +assembly\+0x\w+ => without_cfi\+0x0\n"
                                          r"\tcall +without_cfi\+0x\w+ => leaf\+0x0\n"
                                          r"\tcall +leaf\+0x\w+ => getppid@plt\+0x0\n"
                                          r"\tsyscall +\w*getppid\+0x\w+$")

    def test_packets_and_hex_cover_the_sample(self):
        with_hex = script(self.file, "hex", "--json").json_lines()[-1]
        packets = script(self.file, "packets", "--json").json_lines()[-1]["aux_packets"]
        data = bytes.fromhex(with_hex["aux"])
        self.assertEqual((len(data), with_hex["aux_size"]), (1024, 1024))
        self.assertEqual(sum(packet["size"] for packet in packets), 1024)
        first = next(packet for packet in packets if packet["type"] != "skipped")
        self.assertEqual((first["type"], first["offset"]), ("psb", data.index(b"\x02\x82" * 8)))
        self.assertIn("\t000000  " + data[:16].hex(" ") + "\n", script(self.file, "hex").stdout)
        targets = {step[2] for step in self.steps[-1]}
        self.assertTrue(targets & {int(p["ip"], 16) for p in packets if p["type"] == "tip"})

    def test_a_missing_program_is_a_gap(self):
        program = shutil.copy(workload("stack_shapes"), self.dir)
        run(tool("encode_pt"), "gone.data", 4096, program, "recursion")
        shutil.copy("/bin/true", program)
        self.assertRegex(script("gone.data", "branches").stdout,
                         r"gap +stack_shapes\+0x\w+: the code there cannot be read")

    def test_a_sample_too_small_to_hold_a_psb(self):
        run(tool("encode_pt"), "small.data", 16, workload("stack_shapes"), "recursion")
        self.assertIn("no PSB", script("small.data", "branches").stdout)


@x86_64
@needs_corpus
class RealTrace(TestCase):
    def test_packet_counts(self):
        with open(CORPUS / "PT_PACKETS.tsv") as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        for name in {row["file"] for row in rows}:
            records = [line for line in script(CORPUS / name, "packets", "--json").json_lines()
                       if line.get("record") == "auxtrace"]
            found = {}
            for record in records:
                counts = found[record["aux_size"]] = collections.Counter()
                for packet in record["aux_packets"]:
                    counts[packet["type"]] += packet["size"] if packet["type"] == "pad" else 1
            self.assertEqual(found, {
                int(row["payload_bytes"]): {pair.split("=")[0]: int(pair.split("=")[1])
                                            for pair in row["by_type"].split()}
                for row in rows if row["file"] == name})

    def test_branches_say_that_they_need_samples(self):
        self.assertIn("2 AUXTRACE records were not decoded",
                      script(CORPUS / "intel-pt-4.14.data", "branches").stderr)

    def test_another_kind_of_trace_is_not_taken_for_intel_pt(self):
        path = CORPUS / "simpleperf-arm64-etm.data"
        self.assertIn("--aux=hex", tpprof("script", "-i", path, "--aux=packets", status=1).stderr)
        self.assertIn("AUXTRACE", script(path, "hex").stdout)


@live
class NoAuxData(TestCase):
    def test_says_so(self):
        tpprof("record", "--aux-sample=0", "-e", "syscalls:sys_enter_getppid", "--",
               workload("stack_shapes"), "recursion")
        result = script("perf.data", "hex", "--json")
        self.assertEqual([sample["aux"] for sample in result.json_lines()], [""])
        self.assertIn("no AUX data", result.stderr)


if __name__ == "__main__":
    main()

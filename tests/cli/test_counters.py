"""Hardware events: on a real cycle counter where there is one, by vendors' names, and precise."""

import platform
import re
from pathlib import Path

from harness import (TestCase, compile_program, live, main, needs, run, skip_optional, tpprof,
                     workload)
from perf_data import CONTEXT_USER, KERNEL, SAMPLE, USER, Recording, save

CONTEXT_KERNEL = 2**64 - 128
EXACT_IP = 1 << 14


@live
class CycleCounter(TestCase):
    def count(self, events):
        rows = tpprof("stat", "--json", "-e", events, workload("stack_shapes"), "vdso", 10000)
        counts = [row["count"] for row in rows.json_lines("stderr")]
        if counts[0] is None:
            skip_optional("needs hardware counters")
        return counts

    def test_every_name_of_the_cycle_counter_gives_one_count(self):
        self.count("cycles")
        if platform.machine() != "aarch64":
            skip_optional("needs arm64, where event 0x11 is cycles on every CPU")
        cycles, *others = self.count("{cycles,r11,cpu/event=0x11/,cpu_cycles,cpu/cycles/}")
        self.assertGreater(cycles, 100000)
        for other in others:
            self.assertAlmostEqual(other / cycles, 1, delta=0.05)

    def test_record_samples_cycles_by_default_and_at_the_best_precision(self):
        self.count("cycles")
        for options, name in (([], "cycles"), (["-e", "cycles:uP"], "cycles:uP")):
            tpprof("record", "-F", 500, *options, workload("stack_shapes"), "vdso", 50000)
            self.assertIn(f" {name}:", tpprof("script").stdout)
            self.assertIn(";main;vdso;", tpprof("report", "--folded").stdout)


class VendorNames(TestCase):
    def test_without_libpfm4_the_message_names_the_package(self):
        Path("libpfm.so.4").touch()
        env = {"LD_LIBRARY_PATH": Path.cwd()}
        for name in ("mem_load_retired.l3_miss", "MEM_LOAD_RETIRED:L3_MISS:u"):
            self.assertIn("Debian: libpfm4",
                          tpprof("stat", "-e", name, "true", env=env, status=(1, 2)).stderr)
        self.assertIn("Debian: libpfm4", tpprof("list", "vendor", env=env, status=1).stderr)
        self.assertNotIn("libpfm", tpprof("stat", "-e", "task-clock", "true", env=env).stderr)

    def test_every_listed_name_is_understood(self):
        if platform.machine() != "x86_64":
            skip_optional("needs x86-64")
        env = {"LIBPFM_FORCE_PMU": "amd64_fam19h_zen3"}
        names = [event["name"] for event in tpprof("list", "--json", "vendor", env=env).json()]
        self.assertIn("ls_dispatch.ld_dispatch", names)
        rows = tpprof("stat", "--json", "-e", ",".join(names), "true", env=env)
        self.assertEqual([row["event"] for row in rows.json_lines("stderr")], names)


class HybridRecording(TestCase):
    def test_an_events_name_picks_it_on_every_pmu(self):
        recording = Recording()
        for time, name in enumerate(("cpu_core/cycles:u/", "cpu_atom/cycles/", "cpu_core/slots/")):
            recording.sample(recording.event(name, type=0), time + 1)
        save(recording.file())
        self.assertEqual(re.findall(r"cpu_\w+/\w+", tpprof("script", "-e", "cycles").stdout),
                         ["cpu_core/cycles", "cpu_atom/cycles"])


PROGRAM = """
void inner(void) {}
void other(void) {}
void middle(void) { inner(); __asm__("after_inner: nop"); }
int main(void) { middle(); __asm__("after_middle: nop"); other(); }
"""


@needs("nm")
class PreciseAddress(TestCase):
    """The sample's ip is exact, and its callchain is from a moment later."""

    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            skip_optional("needs x86-64")
        self.program = compile_program(PROGRAM, "-O0", "-no-pie", "-Wl,--build-id")
        self.at = {name: int(address, 16) for address, name in
                   re.findall(r"^(\w+) [tT] (\w+)$", run("nm", self.program).stdout, re.M)}
        run("objcopy", "-N", "after_inner", "-N", "after_middle", self.program)

    def stack(self, ip, *chain, mode=USER):
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", self.program).stdout)[1]
        recording = Recording()
        event = recording.event("cycles:pp", type=0)
        recording.comm(b"program")
        recording.mmap(self.program, 0x400000, 0x2000, bytes.fromhex(build_id))
        recording.add(SAMPLE, recording.words(event.id, ip, 7 << 32 | 7, 5, 0, 1, len(chain), *chain),
                      mode | EXACT_IP)
        save(recording.file())
        return tpprof("report", "--folded").stdout.split()[0].split(";")[1:]

    def test_in_the_same_function_or_a_sibling(self):
        chain = CONTEXT_USER, self.at["other"] + 1, self.at["after_middle"]
        self.assertEqual(self.stack(self.at["other"], *chain), ["main", "other"])
        self.assertEqual(self.stack(self.at["middle"], *chain), ["main", "middle"])

    def test_before_a_call(self):
        chain = CONTEXT_USER, self.at["inner"], self.at["after_inner"], self.at["after_middle"]
        self.assertEqual(self.stack(self.at["middle"] + 1, *chain), ["main", "middle"])

    def test_before_a_return(self):
        chain = CONTEXT_USER, self.at["after_inner"] + 1, self.at["after_middle"]
        self.assertEqual(self.stack(self.at["inner"] + 1, *chain), ["main", "middle", "inner"])

    def test_on_the_other_side_of_the_kernels_border(self):
        user = CONTEXT_USER, self.at["middle"] + 1, self.at["after_middle"]
        in_kernel = 0xffffffff81000000
        self.assertEqual(self.stack(self.at["middle"], CONTEXT_KERNEL, in_kernel, *user),
                         ["main", "middle"])
        self.assertEqual(self.stack(in_kernel, *user, mode=KERNEL)[:-1], ["main", "middle"])


if __name__ == "__main__":
    main()

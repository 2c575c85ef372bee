"""annotate, against objdump and perf annotate."""

import re
import shutil
from collections import Counter
from pathlib import Path

from harness import (TPPROF, Terminal, TestCase, compile_program, host_only, live, main, needs, run,
                     tpprof, x86_64)
from perf_data import Recording, save

SOURCE = """#include <stdlib.h>
__attribute__((noipa)) long crunch(long rounds) {
    long sum = 1;
    for (long i = 1; i < rounds; i++)
        sum += (sum + rounds) / i; /* the hot line \x1b[31m */
    return sum + rand();
}
int main(void) { return !crunch(40000000); }
"""


@live
@host_only
class Annotating(TestCase):
    def record(self, *flags):
        self.program = compile_program(SOURCE, "-O1", *flags)
        tpprof("record", "-e", "cpu-clock", "-c", 250000, self.program)

    @x86_64
    @needs("objdump", "perf")
    def test_instructions_are_objdumps_and_weights_are_perfs(self):
        self.program = compile_program(SOURCE, "-O1", "-g")
        run("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-c", 250000, self.program)
        code = tpprof("annotate", "--json").json()
        ours = {int(row["address"], 16): row for row in code["instructions"]}
        listing = run("objdump", "--disassemble=crunch", "--no-show-raw-insn", self.program).stdout
        theirs = re.findall(r"^ +([0-9a-f]+):\t(\w+)", listing, re.M)
        self.assertEqual(list(ours), [int(address, 16) for address, _ in theirs])
        self.assertEqual([row["text"].split()[0] for row in ours.values()], [name for _, name in theirs])
        self.assertIn("rand@plt", [row.get("target_name") for row in ours.values()])

        counted = run("perf", "annotate", "-i", "perf.data", "--stdio", "-n", "-s", "crunch").stdout
        samples = {int(address, 16): int(count) for count, address
                   in re.findall(r"^ +(\d+) +: +([0-9a-f]+): ", counted, re.M) if int(count)}
        self.assertEqual({at: row["self"] // 250000 for at, row in ours.items() if row["self"]}, samples)
        by_line = Counter()
        for row in ours.values():
            by_line[row["line"]] += row["self"]
        self.assertEqual({row["line"]: row["self"] for row in code["lines"]}, by_line)

    def test_text_has_source_arrows_and_the_warning_of_skid(self):
        self.record("-g")
        text = tpprof("annotate", "crunch").stdout
        self.assertIn(r"program.c:5  sum += (sum + rounds) / i; /* the hot line \x1b[31m */", text)
        self.assertRegex(text, r"/-*>(.*\n.*\|)+.*\n.*\\-.* <crunch\+0x")
        self.assertIn("not precise", text)
        [call] = [row for row in tpprof("annotate", "--json", "main").json()["instructions"]
                  if row.get("target_name") == "crunch"]
        self.assertTrue(call["total"] and not call["self"])
        self.assertIn("did you mean crunch?", tpprof("annotate", "crnuch", status=1).stderr)

    def test_only_the_recorded_binary_is_used(self):
        self.record()
        self.assertIn("no debug information", tpprof("annotate").stderr)
        kept = Path("root" + str(self.program))
        kept.parent.mkdir(parents=True)
        shutil.copy(self.program, kept)
        compile_program(SOURCE, "-O0")
        self.assertIn("not at hand", tpprof("annotate", "crunch", status=1).stderr)
        self.assertIn("<rand@plt>", tpprof("annotate", "--symfs", "root", "crunch").stdout)

    def test_a_stripped_program_is_cut_by_its_unwind_table(self):
        self.record("-s")
        self.assertRegex(tpprof("annotate").stdout, r"(?s)^# 0x[0-9a-f]+ in program:.*div.*<rand@plt>")

    def test_the_browser(self):
        self.record("-g")
        terminal = Terminal(TPPROF, "report", "--no-children", columns=120)
        terminal.wait_for("crunch")
        terminal.press("/", *"crunch", "Enter", "a")
        terminal.wait_for("source of crunch")
        terminal.press("s")
        terminal.wait_for(re.compile(r"(?s)instructions of crunch.*┌.*the hot line.*└.*not precise"))
        terminal.press("o", "Tab", "Enter", "s")
        terminal.wait_for("source of crunch")
        terminal.press("q")
        self.assertEqual(terminal.wait_for_exit(), 0)


@host_only
class AnotherMachine(TestCase):
    @needs("clang", "ld.lld", "llvm-objdump", "readelf")
    def test_arm64_is_as_objdump_has_it(self):
        library = compile_program("long other(long); long crunch(long n) { while (n % 7) n += other(n); return n; }",
                                  "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-O1", "-g", "-shared", "-nostdlib",
                                  "-Wl,--build-id=sha1,-z,separate-code", compiler="clang")
        listing = run("llvm-objdump", "--disassemble-symbols=crunch", "--no-show-raw-insn", library).stdout
        theirs = {int(at, 16): name for at, name in re.findall(r"^ +([0-9a-f]+): +\t(\S+)", listing, re.M)}
        [call] = [at for at, name in theirs.items() if name == "bl"]
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1]
        recording = Recording()
        clock = recording.event("cpu-clock")
        recording.mmap(library, 0x400000, 0x20000, bytes.fromhex(build_id))
        recording.sample(clock, 5, (0x400000 + call,))
        save(recording.file())
        ours = {int(row["address"], 16): row for row in tpprof("annotate", "--json").json()["instructions"]}
        self.assertEqual(list(ours), list(theirs))
        self.assertEqual([(at, row["text"].split()[0], row["target_name"], row["line"])
                          for at, row in ours.items() if row["self"]], [(call, "bl", "other@plt", 1)])


if __name__ == "__main__":
    main()

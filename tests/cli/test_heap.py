"""record --heap, on programs whose leaks are known, and against valgrind."""

import re
import subprocess

from capturing import attach, detach, is_reading
from harness import (TestCase, compile_program, finish, host_only, live, main, needs, run, start,
                     tpprof, wait_until, workload, x86_64)

LEAKY = workload("leaky")
KEPT = {"keep_malloc": 1000, "keep_large": 1 << 20, "keep_calloc": 21021, "keep_realloc": 5000,
        "keep_aligned": 973}

LEAKY_PYTHON = """
import ctypes
libc = ctypes.CDLL(None)
for _ in range(20):
    bytearray(3_000_000)
    libc.strdup(b"x" * 99_999)
"""

# When optimized, this malloc() ends in a jump through a pointer.
OWN_ALLOCATOR = """
static char arena[70000];
static void *take(unsigned long size) { return arena; }
void *(*volatile method)(unsigned long) = take, *volatile kept;
void *malloc(unsigned long size) { return method(size); }
void keep(void) { kept = malloc(sizeof(arena)); }
int main(void) { keep(); }
"""


def bytes_by(pattern, *options):
    """Adds up the folded stacks by their first frame that matches."""
    sums = {}
    for line in tpprof("report", "--folded", *options).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        if (frame := re.search(pattern, stack)) and int(weight):
            sums[frame[0]] = sums.get(frame[0], 0) + int(weight)
    return sums


@live
class Heap(TestCase):
    def test_each_way_to_allocate_under_a_shell(self):
        tpprof("record", "--heap", "sh", "-c", f"{LEAKY} maps; true")
        self.assertEqual(bytes_by(r"keep_\w+"), {**KEPT, "keep_mapping": 3 * 65536})
        allocated = bytes_by(r"keep_\w+", "--weight", "allocated")
        self.assertEqual((allocated["keep_nothing"], allocated["keep_realloc"]), (200000, 5010))
        [heading] = re.findall("^# heap.*", tpprof("report", "--stdio").stdout, re.M)
        self.assertRegex(heading,
                         r"heap: [\d,]+ allocations, weighed by the bytes still in use: 1\.\d+ MiB")

    def test_attaching_ignores_what_is_older(self):
        process = start(LEAKY, "wait", stdin=subprocess.PIPE)
        wait_until(lambda: is_reading(process.pid), "its read")
        recorder = attach("record", "--heap", "-p", process.pid)
        finish(process, input="")
        detach(recorder)
        self.assertEqual(bytes_by("^leaky"), {"leaky": sum(KEPT.values())})
        self.assertIn("before the recording", tpprof("report", "--stdio").stderr)


@live
@host_only
class Others(TestCase):
    @needs("valgrind")
    def test_the_total_is_valgrinds(self):
        in_use = re.search(r"in use at exit: ([\d,]+)", run("valgrind", LEAKY).stderr)[1]
        tpprof("record", "--heap", LEAKY)
        self.assertEqual(bytes_by("^leaky"), {"leaky": int(in_use.replace(",", ""))})

    def test_operator_new_counts_once_whether_linked_statically_or_not(self):
        source = "void keep() { new char[500]; delete new long; } int main() { keep(); }"
        for flags in ([], ["-static"]):
            tpprof("record", "--heap", compile_program(source, *flags, compiler="g++"))
            self.assertEqual(bytes_by("keep"), {"keep": 500})

    def test_a_childs_own_allocator_has_to_be_named(self):
        program = compile_program(OWN_ALLOCATOR, "-O0")
        tpprof("record", "--heap", "sh", "-c", f"{program}; true")
        self.assertIn("no malloc() was seen in program", tpprof("report", "--stdio").stderr)
        tpprof("record", f"--heap={program}", "sh", "-c", f"{program}; true")
        self.assertRegex(tpprof("report", "--stdio").stdout, r" 70000 +program +keep\n")
        self.assertRegex(tpprof("diff", "perf.data", "perf.data").stdout, r" 70,000 .* keep\n")

    @x86_64
    def test_a_result_that_cannot_be_seen_is_counted(self):
        tpprof("record", "--heap", compile_program(OWN_ALLOCATOR, "-O2", "-fno-inline", "-fno-builtin"))
        self.assertIn("up to 1 allocations are missing", tpprof("report", "--stdio").stderr)

    def test_a_leak_planted_in_python_is_the_largest_stack(self):
        tpprof("record", "--heap", "/usr/bin/python3", "-S", "-c", LEAKY_PYTHON)
        stacks = bytes_by(".+")
        largest = max(stacks, key=stacks.get)
        self.assertRegex(largest, "ffi_call.*strdup")
        self.assertEqual(stacks[largest], 2_000_000)

    def test_loss_is_a_bound(self):
        source = """#include <signal.h>
            #include <stdlib.h>
            #include <unistd.h>
            int main(void) {
                void *volatile block = malloc(4096);
                kill(getppid(), SIGSTOP);
                for (int i = 0; i < 5000; i++) { void *volatile brief = malloc(1); free(brief); }
                free(block);
                return kill(getppid(), SIGCONT);
            }"""
        tpprof("record", "--heap", "-m", "64K", "--call-graph", "fp", compile_program(source))
        self.assertRegex(tpprof("report", "--stdio").stderr,
                         r"up to 4(\.0+)? KiB of the bytes in use may have been freed")


if __name__ == "__main__":
    main()

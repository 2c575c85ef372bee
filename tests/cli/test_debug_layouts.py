"""Names and whole stacks, wherever compilers, linkers and packagers have put the tables."""

import os
import shutil
from pathlib import Path

from harness import compile_program, host_only, live, main, needs, run, tool
from test_stacks import x86_64
from test_symbols import Symbols, build, move, require, split_debug

HEADER = """#include <unistd.h>
namespace shop {
struct Till { long coins[8]; const char *owner; Till *next;
    __attribute__((always_inline)) long count(long limit) {
        long sum = 0;
        for (long coin : coins) {
            if (__builtin_expect(coin > limit, 0)) _exit(getppid());
            sum += [&]() __attribute__((always_inline)) { return coin * getpid(); }();
        }
        return sum;
    }
};
}
"""
FIRST = """#include "till.h"
long second(shop::Till *till);
shop::Till till;
int main(int argc, char **) { return till.count(argc) + second(&till); }
"""
SECOND = """#include "till.h"
long second(shop::Till *till) { return till->count(5) + till->next->count(6); }
long third(shop::Till *till) { return till->count(7) * 3; }
"""


def frames_of(program):
    return run(tool("print_frames"), Path(program).resolve())


class DebugInformation(Symbols):
    """Every byte of code must get the frames that it has with all debug information in place."""

    def compile(self, *flags, compiler="g++", output="build/program"):
        os.makedirs("build", exist_ok=True)
        for name, text in (("till.h", HEADER), ("first.cc", FIRST), ("second.cc", SECOND)):
            Path("build", name).write_text(text)
        run(compiler, "-O2", "-g", "-c", *flags, "first.cc", "second.cc", cwd="build")
        run(compiler, "-o", output, "build/first.o", "build/second.o")
        return Path(output)

    def expected(self, *flags, **how):
        frames = frames_of(self.compile(*flags, **how)).stdout
        self.assertRegex(frames, r"operator\(\) \S+till.h:8; shop::Till::count \S+:8; third ")
        return frames

    def assert_frames(self, program, expected):
        result = frames_of(program)
        self.assertEqual(result.stderr, "")
        self.assertEqual(result.stdout.splitlines(), expected.splitlines())

    def ship(self, *patterns):
        """Moves these files to a new directory, and deletes the rest of the build."""
        shutil.rmtree("shipped", ignore_errors=True)
        for pattern in patterns:
            for path in Path("build").glob(pattern):
                move(path, "shipped/" + path.name)
        shutil.rmtree("build")
        return Path("shipped/program")

    def check_split_forms(self, compiler, packer, versions_packed):
        for version in (4, 5):
            flags = [f"-gdwarf-{version}"]
            expected = self.expected(*flags, compiler=compiler)
            flags.append("-gsplit-dwarf")
            self.assert_frames(self.compile(*flags, compiler=compiler), expected)
            if version in versions_packed:
                run(packer, "-o", "program.dwp", "first.dwo", "second.dwo", cwd="build")
                shutil.copytree("build", "kept")
                self.assert_frames(self.ship("program", "program.dwp"), expected)
                os.rename("kept", "build")
            self.assert_frames(self.ship("program", "*.dwo"), expected)

    @needs("g++", "dwp")
    def test_dwo_and_dwp_files_from_gcc(self):
        self.check_split_forms("g++", "dwp", [4])

    def test_dwo_and_dwp_files_from_clang(self):
        require("clang++", "llvm-dwp")
        self.check_split_forms("clang++", "llvm-dwp", [4, 5])
        expected = self.expected(compiler="clang++")
        self.assert_frames(self.compile("-gsplit-dwarf=single", compiler="clang++"), expected)

    @needs("g++")
    def test_compressed_dwo_files_with_type_units_beside_a_debug_file(self):
        flags = ["-fdebug-types-section", "-gz"]
        expected = self.expected(*flags)
        split_debug(self.compile(*flags, "-gsplit-dwarf").resolve())
        self.ship("program", "program.debug", "*.dwo")
        for path in list(Path("shipped").glob("*.d*")):
            move(path, "shipped/.debug/" + path.name)
        self.assert_frames("shipped/program", expected)

    @needs("g++")
    def test_a_dwo_file_that_is_missing_or_stale_is_named(self):
        program = move(self.compile("-gsplit-dwarf"), "shipped/program")
        self.compile("-gsplit-dwarf", "-O1", "-Dcoins=notes")
        result = frames_of(program)
        self.assertRegex(result.stderr, r"first.dwo is from another build")
        self.assertNotIn("count", result.stdout)
        shutil.rmtree("build")
        result = frames_of(program)
        self.assertRegex(result.stderr, r"build/second.dwo, which is missing.*program.dwp")
        self.assertRegex(result.stdout, r"third \S+till.h:8;")

    @needs("g++", "dwz")
    def test_both_forms_of_dwz(self):
        expected = self.expected()
        for form in ([], ["--dwarf-5"]):
            shutil.copy(self.compile(), "build/twin")
            run("dwz", *form, "-m", self.dir / "build/common", "build/program", "build/twin")
            self.assert_frames("build/program", expected)
            self.assert_frames(self.ship("program", "common"), expected)

            shutil.copy(self.compile("-Dcoins=notes"), "build/twin")
            run("dwz", *form, "-m", "shipped/common", "build/program", "build/twin")
            result = frames_of("shipped/program")
            self.assertRegex(result.stderr, "goes on in .*common is from another build")
            self.assertEqual(result.stdout.strip(), "")


THREADS = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noinline)) int ask(void) { return getppid() + 1; }
__attribute__((constructor)) void before(void) { ask(); }
void after(void) { ask(); }
void *worker(void *unused) { ask(); return 0; }
int main(void) { pthread_t thread; ask(); atexit(after); pthread_create(&thread, 0, worker, 0);
                 return pthread_join(thread, 0); }
"""

GO = """package main

// static void nothing(void) {}
import "C"
import "syscall"

//go:noinline
func ask() { syscall.Getppid() }

func main() { C.nothing(); ask() }
"""


def cut_off_section_headers(path):
    os.truncate(path, int.from_bytes(Path(path).read_bytes()[40:48], "little"))


def remove_section_headers(path):
    with open(path, "r+b") as file:
        for offset, size in ((40, 8), (60, 4)):
            file.seek(offset)
            file.write(bytes(size))


@live
@host_only
class Tables(Symbols):
    def test_a_missing_dwo_file_is_told_and_may_come_after_recording(self):
        program = build("original", "-gsplit-dwarf")
        dwo = move(next(Path().glob("*.dwo")), "away/dwo")
        self.record(program=program)
        self.assert_named(inlines=False)
        missing = self.report().stderr.split("goes on in ")[1].split(",")[0]
        move(dwo, missing)
        self.assert_named()

    def test_an_untouched_file_without_a_build_id_is_read_at_report_time(self):
        Path("padding.c").write_text('__asm__(".section .debug_line; .fill 1 << 24; .text");\n')
        program = build("original", "padding.c", "-Wl,--build-id=none")
        self.record(program=program)
        self.assert_named()
        self.assertEqual(self.report().stderr, "")
        shutil.copy(build("other", "padding.c", "-Wl,--build-id=none", output="new"), program)
        os.utime("perf.data")
        self.assert_named(inlines=False)
        self.assertIn("has been touched", self.report().stderr)

    @x86_64
    @needs("musl-gcc")
    def test_musl_has_no_unwind_tables(self):
        for flags in ([], ["-static"], ["-static", "-s"]):
            program = compile_program(THREADS, "-O1", *flags, compiler="musl-gcc")
            stacks = self.record(program=program)
            self.assertEqual(sum(stacks.values()), 4)
            self.assert_truncated()
            if "-s" not in flags:
                self.assertEqual({stack[-3] for stack in stacks},
                                 {"before", "main", "worker", "after"})

    def test_stripped_go_from_the_external_linker(self):
        require("go")
        Path("main.go").write_text(GO)
        run("go", "build", "-ldflags=-s -w -linkmode=external -buildmode=pie", "-o", "program",
            "main.go", env={"GOCACHE": self.dir / "cache", "CGO_ENABLED": 1})
        for _ in range(2):
            self.assertRegex(";".join(self.only(program="./program")),
                             r"^runtime.goexit;runtime.main;main.main;main.ask;")
            remove_section_headers("program")

    def test_a_dynamic_symbol_table_without_section_headers(self):
        for style, strip in (("gnu", remove_section_headers), ("sysv", cut_off_section_headers)):
            program = compile_program(THREADS, "-O1", "-rdynamic", "-Wl,--hash-style=" + style)
            strip(program)
            self.assertEqual({stack[-3:-1] for stack in self.record(program=program)},
                             {(name, "ask") for name in ("before", "main", "worker", "after")})
            self.assert_truncated()


if __name__ == "__main__":
    main()

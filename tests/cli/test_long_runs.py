"""Runs without end: binaries are let go, and their names are not."""

import os
import shutil
from pathlib import Path

from harness import TPPROF, TestCase, compile_program, finish, live, main, needs, start, tpprof
from harness import wait_until

# Too large to be copied, so tpprof maps it, and /proc shows whether it still does.
CODE = """
#include <unistd.h>
const char ballast[3 << 20] = { 1 };
__attribute__((noinline)) void short_lived(void) { getppid(); __asm__ volatile(""); }
int main(void) { short_lived(); return ballast[0] - 1; }
"""
# Runs each program, or loads and unloads each library, that it is told of.
RUNNER = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(void)
{
    for (char path[256]; scanf("%255s", path) == 1;) {
        void *library = strstr(path, ".so") ? dlopen(path, RTLD_NOW) : NULL;
        if (library) {
            ((void (*)(void))dlsym(library, "short_lived"))();
            dlclose(library);
        } else {
            char command[300];
            snprintf(command, sizeof(command), "exec %s", path);
            if (system(command))
                return 1;
        }
    }
}
"""
ROUNDS = 3


@live
@needs("gcc")
class Churn(TestCase):
    def churn(self, *arguments, suffix=""):
        """Each file is deleted once tpprof holds it. All but the last must then be let go."""
        flags = ("-shared", "-fPIC") if suffix else ()
        original = compile_program(CODE, "-g", *flags, output="original")
        runner = compile_program(RUNNER, "-ldl", output="runner")
        process = start(TPPROF, *arguments, runner, stdin=-1)
        maps = Path(f"/proc/{process.pid}/maps")
        for number in range(ROUNDS):
            path = shutil.copy(original, self.dir / f"copy{number}{suffix}")
            print(path, file=process.stdin, flush=True)
            wait_until(lambda: str(path) in maps.read_text(), "tpprof to open the file", 30)
            os.unlink(path)
            wait_until(lambda: f"copy{number - 1}" not in maps.read_text(), "it to be let go", 30)
        self.assertLessEqual(sum("copy" in os.path.realpath(link) for link in
                                 Path(f"/proc/{process.pid}/fd").iterdir()), 1)
        return finish(process, input="")

    def test_record(self):
        for suffix in ("", ".so"):
            self.churn("record", "-e", "syscalls:getppid", suffix=suffix)
            stacks = tpprof("script").stdout
            for number in range(ROUNDS):
                self.assertRegex(stacks, rf"short_lived.*copy{number}{suffix}")

    def test_trace(self):
        output = self.churn("trace", "-k", "-e", "getppid").stderr
        self.assertEqual(output.count("short_lived"), ROUNDS, output)

    def test_top_names_frames_after_their_files_are_gone(self):
        output = self.churn("top", "--stdio", "-d", "1000", "-e", "syscalls:getppid", "--children",
                            "-E", "100", "--sort", "dso,symbol").stdout
        for number in range(ROUNDS):
            self.assertRegex(output, rf"copy{number} +short_lived")

    def test_report_reads_more_files_than_it_keeps_open(self):
        library = compile_program(CODE.replace("3 << 20", "1"), "-shared", "-fPIC", output="first")
        paths = [self.dir / f"copy{number}.so" for number in range(700)]
        for path in paths:
            os.link(library, path)
        tpprof("record", "-e", "syscalls:getppid", "--call-graph", "dwarf,4096",
               compile_program(RUNNER, "-ldl"), input="\n".join(map(str, paths)))
        self.assertEqual(tpprof("script").stdout.count(" short_lived"), len(paths))


if __name__ == "__main__":
    main()

"""The test runner and the layer check must be able to fail."""

import shutil
from pathlib import Path

from harness import ROOT, TestCase, main, needs_tracefs, run, unsanitized

SAMPLE = """
from harness import *

class Sample(TestCase):
    def test_passes(self): pass
    def test_one_subtest_fails(self):
        for number in range(3):
            with self.subTest(number): self.assertLess(number, 2)
    @needs("no-such-program")
    def test_skipped(self): pass
    def test_optional(self): skip_optional("no hardware")
    def test_sanitizer(self): run("sh", "-c", "echo 'ERROR: LeakSanitizer: leaks' >&2")

class Unprepared(TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_never_runs(self): pass
"""

TIMED = """
from harness import *

tries = []

class Timed(TestCase):
    def fail_first(self, times, kind=unless_stalled):
        tries.append(self.id())
        with kind(): self.assertGreater(tries.count(self.id()), times)
    def test_twice(self): self.fail_first(2)
    def test_thrice(self): self.fail_first(3)
    def test_untimed(self): self.fail_first(1, contextlib.nullcontext)
"""

IN_ANY_GUEST = """
from harness import *

class Anywhere(TestCase):  # the word live makes the runner boot a guest
    def test_passes(self): pass
    def test_hangs(self): run("sleep", "1000", timeout=0.1)
"""

# Runs the command on this machine, after so many lockups. The mirror lacks 5.10.
FAKE_QEMU = """
import subprocess
from harness import ROOT
from guest.debian import Unavailable, Unreachable

class Failed(Exception): pass
class Panicked(Failed): pass
lockups = [Panicked("the guest locked up")] * %d

def run(command, kernel, patience):
    if kernel == "5.10": raise Unreachable("no such suite")
    if lockups: raise lockups.pop()
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
"""


@unsanitized
class Runner(TestCase):
    def lines(self, files, *filters, ci=None, status=1):
        shutil.copytree(ROOT / "tests/guest", "tests/guest", dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns("test_*"))
        for name in ("run.py", "worker.py", "harness.py", "user_names.py"):
            shutil.copy(ROOT / "tests" / name, Path("tests", name))
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
            Path(name).chmod(0o755)
        result = run("tests/run.py", *filters, env={"CI": ci, "TPPROF_BUILD": None}, status=status)
        return result.stdout.splitlines()

    def last_line(self, *arguments, **options):
        return self.lines(*arguments, **options)[-1]

    def test_only_measured_time_gets_more_tries_and_they_show(self):
        files = {"tests/cli/test_timed.py": TIMED}
        self.assertEqual(self.lines(files, "timed:twice", status=0)[-3:],
                         ["retried cli/timed:Timed.test_twice: 1 not greater than 2",
                          "retried cli/timed:Timed.test_twice: 2 not greater than 2",
                          "1 passed, 0 failed, 0 skipped"])
        self.assertEqual(self.last_line(files), "1 passed, 2 failed, 0 skipped")

    def test_reboots_show_and_excuse_no_hang(self):
        def lines(lockups, *arguments, **options):
            files = {"tests/cli/test_any.py": IN_ANY_GUEST,
                     "tests/guest/qemu.py": FAKE_QEMU % lockups}
            return self.lines(files, "--guest", *arguments, **options)

        self.assertEqual(lines(1)[-3:], ["rebooted 6.1 in cli/any: the guest locked up",
                                         "on 6.1: 1 passed, 1 failed, 0 skipped",
                                         "1 passed, 1 failed, 0 skipped"])
        self.assertEqual(lines(3, "any:passes")[-1], "0 passed, 1 failed, 0 skipped")
        self.assertEqual(lines(0, "--kernels", "5.10, 6.1", "any:passes", ci="true", status=0)[-3:],
                         ["skipped guest:boot of 5.10: optional: no such suite",
                          "on 6.1: 1 passed, 0 failed, 0 skipped", "1 passed, 0 failed, 1 skipped"])

    @needs_tracefs
    def test_a_guest_does_not_repeat_what_the_host_ran_on_the_same_kernel(self):
        files = {"tests/cli/test_any.py": IN_ANY_GUEST, "tests/guest/qemu.py": FAKE_QEMU % 0}
        self.assertEqual(self.last_line(files, "--both", "any:passes", status=0),
                         "1 passed, 0 failed, 0 skipped")

    def test_counts(self):
        files = {"tests/cli/test_sample.py": SAMPLE}
        self.assertEqual(self.last_line(files), "1 passed, 3 failed, 2 skipped")
        self.assertEqual(self.last_line(files, ci="true"), "1 passed, 4 failed, 1 skipped")
        self.assertEqual(self.last_line(files, "sample:passes", status=0),
                         "1 passed, 0 failed, 0 skipped")

    def test_files_that_break(self):
        passing = "[ RUN      ] a\n[       OK ] a\n"
        files = {"tests/cli/test_syntax.py": "(",
                 "tests/unit/test_unbuilt.c": "",
                 "tests/unit/test_leaks.c": "",
                 "build/tests/test_leaks": f"#!/bin/sh\nprintf '{passing}'; exit 86",
                 "tests/unit/test_dies.c": "",
                 "build/tests/test_dies": f"#!/bin/sh\necho '{passing}[ RUN      ] b'; kill -9 $$"}
        self.assertEqual(self.last_line(files), "2 passed, 4 failed, 0 skipped")


@unsanitized
class Layers(TestCase):
    def test_rules(self):
        for path, line, status in (
                ("lib/replay/a.c", '#include "tpprof/symbol/binary.h"', 0),
                ("lib/symbol/a.c", '#include "tpprof/replay/replay.h"', 1),
                ("include/tpprof/event/a.h", '#include "tpprof/unwind/unwind.h"', 1),
                ("lib/replay/a.c", '#include "lib/symbol/private.h"', 1),
                ("ui/a.c", '#include "cmd/command.h"', 1),
                ("ui/a.c", "#include <curses.h>", 1),
                ("ui/tui/a.c", "#include <curses.h>", 0),
                ("lib/base/a.c", '\tfprintf(stderr, "x");', 1),
                ("lib/base/a.c", '\tout_printf(out, "x");', 0),
                ("lib/unheard_of/a.c", "", 1)):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(line + "\n")
            run(ROOT / "scripts/check-layers", path, status=status)


if __name__ == "__main__":
    main()

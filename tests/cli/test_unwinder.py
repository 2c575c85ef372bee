"""The unwinder alone, on real programs under ptrace, against two independent opinions."""

from harness import (ROOT, TestCase, compile_program, main, needs, run, tool, unsanitized, workload,
                     x86_64)

SOURCE = ROOT / "tests/workloads/stack_shapes.c"
SHAPES = "recursion 5 resident 300 realigned 40 signalled vdso 2".split()
SHAPES_64 = SHAPES + "assembly 16 expression 16".split()


@x86_64
class Check(TestCase):
    def check(self, opinion, *command, at_least, cut_at_most=0):
        result = run(tool("check_unwinder"), opinion, *command)
        score = result.json()
        self.assertEqual(score["wrong"], 0, result.stderr)
        self.assertLessEqual(score["cut"], cut_at_most, result.stderr)
        self.assertGreaterEqual(score["equal"], at_least)
        return score


class EveryInstruction(Check):
    """Single-steps a program: each stack must be the calls that have not returned yet."""

    def steps(self, program, shapes, **limits):
        score = self.check("steps", program, *shapes, at_least=1000, **limits)
        self.assertEqual(score["longer"], 0)
        return score

    def test_prologues_epilogues_plts_signals_vdso_and_assembly(self):
        score = self.steps(workload("stack_shapes"), SHAPES_64)
        self.assertGreater(score["by_libunwind"], 0)
        self.assertEqual(score["by_frame_pointer"], 0)

    def test_static_without_an_index(self):
        program = compile_program(SOURCE, "-O2", "-static", "-Wl,--no-eh-frame-hdr")
        self.assertGreater(self.steps(program, SHAPES_64)["by_libunwind"], 0)

    def test_debug_frame(self):
        program = compile_program(SOURCE, "-O2", "-g", "-gz", "-fno-asynchronous-unwind-tables")
        self.steps(program, SHAPES)

    def test_stripped_without_cfi_or_frame_pointers(self):
        program = compile_program(SOURCE, "-O2", "-s", "-fno-asynchronous-unwind-tables")
        self.steps(program, "recursion 5 resident 300 signalled vdso 2".split())
        # A realigned frame is beyond inference: it must come out cut, and never wrong.
        self.assertGreater(self.steps(program, SHAPES, cut_at_most=50)["cut"], 0)

    def test_32_bit(self):
        # The loader's memcpy() pushes a register that its CFI does not mention.
        self.steps(compile_program(SOURCE, "-O2", "-m32"), SHAPES, cut_at_most=100)


@unsanitized
class Libunwind(Check):
    """Stops a program at random moments. Where libunwind has no CFI, ours may be longer."""

    def test_python(self):
        script = ("import json, re, time\nend = time.process_time() + 0.1\n"
                  "while time.process_time() < end: re.sub('1', '2', json.dumps([[1]] * 99))")
        self.check("libunwind", "/usr/bin/python3", "-Ic", script, at_least=3)

    @needs("sqlite3")
    def test_sqlite(self):
        query = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)"
                 " select count(distinct hex(i)) from n")
        self.check("libunwind", "sqlite3", ":memory:", query, at_least=3)


if __name__ == "__main__":
    main()

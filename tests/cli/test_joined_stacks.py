"""Stacks that are deeper than their copy."""

from harness import TestCase, compile_program, host_only, live, main, needs, needs_perf, run, tpprof
from harness import unless_stalled
from test_stacks import CUT, EVENT, folded

# For each letter of argv[2], goes 200 KB down through the caller of that name, and makes CALLS
# calls there. Nothing in the innermost 100 KB tells the two callers apart, but for the leaf.
CODE = r"""
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#define FUNCTION __attribute__((noipa)) void
#define KEEP(pad) memset(pad, 1, sizeof(pad)); __asm__ volatile("" :: "r"(pad) : "memory")
static char *volatile shape, *volatile letter;
static volatile int calls;
FUNCTION leaf_a(void) { getppid(); }
FUNCTION leaf_b(void) { getppid(); }
FUNCTION bottom(void)
{
    for (calls = 0; calls < CALLS; calls++) {
        *letter == 'a' ? leaf_a() : leaf_b();
        usleep(25000);
    }
}
FUNCTION huge(void) { char pad[200000]; KEEP(pad); bottom(); }
FUNCTION recursion(int left) { char pad[2000]; KEEP(pad); left ? recursion(left - 1) : bottom(); }
FUNCTION caller_a(void) { *shape == 'h' ? huge() : recursion(99); }
FUNCTION caller_b(void) { *shape == 'h' ? huge() : recursion(99); }
static void *work(void *unused)
{
    for (; *letter; letter++)
        *letter == 'a' ? caller_a() : caller_b();
    return NULL;
}
int main(int argc, char **argv)
{
    pthread_t thread;

    shape = argv[1];
    letter = argv[2];
    if (argc > 3)
        return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
    return !!work(NULL);
}
"""
CALLS = 8


@live
@host_only
@needs("gcc")
class Joins(TestCase):
    def record(self, *arguments, options=()):
        program = compile_program(CODE, "-O1", "-fomit-frame-pointer", "-pthread",
                                  f"-DCALLS={CALLS}")
        tpprof("record", "-e", EVENT, *options, program, *arguments)
        whole = {stack: count for stack, count in folded().items() if stack[0] != CUT}
        quality = tpprof("report", "--json").json()["quality"]
        self.assertEqual((quality["joined_stacks"], quality["truncated_stacks"]),
                         (sum(whole.values()), quality["stacks"] - sum(whole.values())))
        return whole

    def assert_mostly_joined(self, whole, *outer):
        with unless_stalled():
            self.assertGreaterEqual(sum(whole.values()), CALLS / 2)
        (stack,) = whole
        self.assertEqual(stack[-len(outer) - 3:], (*outer, "bottom", "leaf_a", "getppid"))
        return stack

    def test_a_deep_recursion(self):
        stack = self.assert_mostly_joined(self.record("recursion", "a"), "main", "work", "caller_a",
                                          *["recursion"] * 100)
        self.assertEqual(stack[0], "_start")
        self.assertRegex(tpprof("report", "--stdio").stdout, r"\d stacks joined")
        self.assertIn(stack, folded("--max-stack", len(stack)))

    def test_a_huge_frame_in_a_thread(self):
        self.assert_mostly_joined(self.record("huge", "a", "thread"), "work", "caller_a", "huge")

    def test_no_stack_gets_the_other_caller(self):
        for shape in ("huge", "recursion"):
            whole = self.record(shape, "aba")
            for stack in whole:
                self.assertIn(stack[-2].replace("leaf", "caller"), stack)
            with unless_stalled():
                self.assertTrue(whole)

    def test_dwarf_joins_nothing(self):
        self.assertEqual(self.record("huge", "a", options=["--call-graph", "dwarf"]), {})

    @needs_perf
    def test_perf_reads_them(self):
        joined = sum(self.record("huge", "a").values())
        self.assertEqual(run("perf", "script", "-F", "ip,sym").stdout.count("caller_a"), joined)


if __name__ == "__main__":
    main()

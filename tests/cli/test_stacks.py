"""Whole stacks, from record to script and report."""

import collections
import mmap
import re
import shutil
import struct
import subprocess

from harness import (ROOT, TPPROF, TestCase, compile_program, finish, host_only, libc, live, main,
                     needs, needs_perf, run, skip_optional, start, tpprof, wait_until, workload,
                     x86_64)

SOURCE = ROOT / "tests/workloads/stack_shapes.c"
EVENT = "syscalls:sys_enter_getppid"
CUT = "[truncated]"
PLAIN_CALLS = ["-fno-optimize-sibling-calls", "-fno-stack-clash-protection"]


def folded(*options):
    """Counts by stack: a tuple of names from the outermost in, with getppid's aliases as one."""
    counts = collections.Counter()
    for line in tpprof("report", "--folded", "--no-inline", "--weight", "count",
                       *options).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        counts[tuple(re.sub(r"[^;]*getppid", "getppid", stack).split(";")[1:])] += int(count)
    return counts


def perf_record(*arguments):
    run("perf", "record", "-q", "--no-bpf-event", "-N", "-m", "4M", "--call-graph", "dwarf", "-e",
        EVENT, "-o", "perf.data", *arguments)


class Stacks(TestCase):
    def record(self, *shapes, program=None, options=()):
        tpprof("record", "-e", EVENT, *options, "--", program or workload("stack_shapes"), *shapes)
        return folded()

    def only(self, *shapes, **how):
        (stack,) = self.record(*shapes, **how)
        return stack

    def assert_whole(self, stack, *inner):
        self.assertEqual((stack[0], stack[-len(inner) - 2:]),
                         ("_start", ("main", *inner, "getppid")))

    def assert_truncated(self, **counts):
        """By reason. Now and then a large frame of the loader spans a page that it never touches."""
        found = tpprof("report", "--json").json()["quality"]["truncated_by"]
        if "untouched_page" not in counts:
            self.assertLess(found.pop("untouched_page", 0), 10)
        self.assertEqual(found, counts)


@live
class Shapes(Stacks):
    def test_callers_of_a_libc_wrapper(self):
        stacks = self.record("callers")
        self.assertEqual({stack[-2]: count for stack, count in stacks.items()},
                         {"thirty": 30, "seventy": 70})
        for stack in stacks:
            self.assert_whole(stack, "callers", stack[-2])
        self.assert_truncated()

    @host_only
    def test_a_thousand_frames_and_16_kb(self):
        self.assert_whole(self.only("recursion", 1024), *["recursion"] * 1024)
        self.assert_whole(self.only("resident", 16000), "resident", "leaf")

    @host_only
    @x86_64
    def test_a_frame_larger_than_the_copy(self):
        stack = self.only("resident", 120000)
        self.assertEqual((stack[0], stack[-4:]), (CUT, ("main", "resident", "leaf", "getppid")))
        self.assert_truncated(copy_full=1)

    @host_only
    @x86_64
    def test_a_larger_copy_helps(self):
        self.assertEqual(self.only("resident", 50000)[0], CUT)
        self.assertIn("--call-graph", tpprof("report", "--stdio").stdout)
        self.assert_whole(self.only("resident", 50000, options=["--call-graph", "auto,60000"]),
                          "resident", "leaf")

    @host_only
    @x86_64
    def test_a_frame_that_was_never_touched(self):
        stack = self.only("sparse", 1000000, options=["--call-graph", "auto,60000"])
        self.assertEqual((stack[0], stack[-3:]), (CUT, ("sparse", "leaf", "getppid")))
        self.assert_truncated(untouched_page=1)

    @host_only
    def test_max_stack(self):
        stack = self.only("recursion", 500, options=["--max-stack", 40])
        self.assertEqual(stack, (CUT, *["recursion"] * 39, "getppid"))
        self.assert_truncated(depth=1)
        self.assertEqual(folded("--max-stack", 2), {(CUT, "recursion", "getppid"): 1})

    @host_only
    def test_max_stack_of_one_event(self):
        self.record("recursion", 500, options=["-e", "syscalls:sys_exit_getppid/max-stack=3/"])
        self.assertEqual(folded("-e", "syscalls:sys_exit_getppid"),
                         {(CUT, "recursion", "recursion", "getppid"): 1})
        self.assert_whole(*folded("-e", EVENT), *["recursion"] * 500)

    def test_signal_frames(self):
        stacks = self.record("signalled")
        self.assertEqual(sum(stacks.values()), 2)
        for stack in stacks:
            self.assertRegex(";".join(stack), "^_start;.*;main;signalled;raise_with;[^;]*kill;"
                                              "[^;]+;handler;leaf;getppid$")

    @host_only
    @x86_64
    def test_a_handler_on_its_own_stack(self):
        self.assertRegex(";".join(self.only("alternate")),
                         r"^\[truncated\];[^;]*kill;[^;]+;handler;leaf;getppid$")
        self.assert_truncated(other_stack=1)

    @host_only
    @x86_64
    def test_threads_clones_and_contexts_have_roots_of_their_own(self):
        stacks = self.record("threads", 3, "cloned", 2, "context")
        self.assertEqual({stack[-3]: count for stack, count in stacks.items()},
                         {"in_thread": 3, "in_clone": 2, "in_context": 1})
        self.assert_truncated()

    @host_only
    def test_processes_that_live_a_millisecond(self):
        stacks = self.record("forked", 5, "vforked", 10)
        self.assertEqual({stack[stack.index("main") + 1]: count for stack, count in stacks.items()},
                         {"forked": 5, "vforked": 10, "recursion": 10})
        self.assert_truncated()

    def test_every_system_call_from_exec_to_exit(self):
        tpprof("record", "-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit", "--",
               workload("stack_shapes"), *"threads 2 cloned forked vforked signalled".split())
        self.assert_truncated()

    @host_only
    @x86_64
    def test_scheduler_events_inside_exec_and_exit(self):
        tpprof("record", "-e", "task:task_rename,sched:sched_process_exec,sched:sched_process_exit",
               "--", workload("stack_shapes"), "vforked", 3)
        self.assert_truncated()

    @x86_64
    @host_only
    def test_assembly_and_generated_code(self):
        self.assert_whole(self.only("assembly"), "assembly", "without_cfi", "leaf")
        self.assert_whole(self.only("expression"), "expression", "with_hard_cfi", "leaf")
        stack = self.only("generated", 1)
        self.assert_whole(stack, "generated", stack[-3], "leaf")
        self.assertRegex(";".join(self.only("generated", 0)),
                         r"^\[truncated\];\[JIT\] tid \d+;leaf;getppid$")

    @host_only
    def test_a_thread_that_was_blocked_before_attaching(self):
        process = start(workload("stack_shapes"), "blocked", stdin=subprocess.PIPE)
        process.stdout.readline()
        wait_until(lambda: open(f"/proc/{process.pid}/stat").read().split()[2] == "S")
        tpprof("record", "-e", "syscalls:read", "-p", process.pid, "--duration", "50ms")
        (stack,) = folded()
        self.assertRegex(";".join(stack), "^_start;.*;main;blocked;[^;]*read")
        finish(process, input="x")


@live
@host_only
class Builds(Stacks):
    def test_callers_with_frame_pointers(self):
        stacks = self.record("callers", program=compile_program(SOURCE, "-O0"))
        self.assertEqual({stack[-4:]: count for stack, count in stacks.items()},
                         {("main", "callers", "thirty", "getppid"): 30,
                          ("main", "callers", "seventy", "getppid"): 70})

    def test_the_kernels_chain_goes_on_where_the_copy_ends(self):
        program = compile_program(SOURCE, "-O0")
        stack = self.only("wide_recursion", 100, program=program,
                          options=["--call-graph", "auto,2048"])
        self.assertEqual(stack[-102:], ("main", *["wide_recursion"] * 100, "getppid"))

    @needs_perf
    def test_a_file_that_does_not_name_its_architecture(self):
        perf_record("--buildid-mmap", workload("stack_shapes"), "recursion")
        with open("perf.data", "r+b") as file:
            file.seek(72)
            file.write(bytes(32))  # no feature sections
        (stack,) = folded()
        self.assert_whole(stack, "recursion")

    def test_libraries_that_take_turns_at_one_address(self):
        for name, size in (("first", 24), ("second", 3000)):
            compile_program(f"""int getppid(void);
                int {name}(void) {{ volatile char bytes[{size}]; bytes[0] = getppid(); return 0; }}
                """, "-O2", "-shared", "-fPIC", output=name)
        program = compile_program("""#include <dlfcn.h>
            int main(void) {
                for (int i = 0; i < 20; i++) {
                    const char *path = i % 2 ? "./first" : "./second";
                    void *library = dlopen(path, RTLD_NOW);
                    ((int (*)(void))dlsym(library, path + 2))();
                    dlclose(library);
                }
            }""", "-O2", "-ldl")
        stacks = self.record(program=program)
        self.assertEqual({(stack[0], *stack[-3:-1]): count for stack, count in stacks.items()},
                         {("_start", "main", "first"): 10, ("_start", "main", "second"): 10})

    @x86_64
    def test_a_32_bit_task(self):
        program = compile_program(SOURCE, "-O2", "-m32", *PLAIN_CALLS)
        tpprof("record", "-e", "raw_syscalls:sys_enter", "--", program,
               *"recursion 3 signalled threads cloned vforked".split())
        self.assertRegex("\n".join(map(";".join, folded())),
                         "(?m)^_start;.*;main;recursion;recursion;recursion;getppid;")
        self.assert_truncated()

    def test_go(self):
        go = shutil.which("go") or shutil.which("/usr/lib/go/bin/go")
        if not go:
            self.skipTest("needs go")
        (self.dir / "main.go").write_text("""package main
            import "syscall"
            //go:noinline
            func ask(done chan int) { done <- syscall.Getppid() }
            func main() { done := make(chan int); go ask(done); <-done }
            """)
        for flags in ("-ldflags=", "-ldflags=-s -w"):
            run(go, "build", flags, "-o", "program", "main.go", env={"GOCACHE": self.dir / "cache"})
            self.assertRegex(";".join(self.only(program=self.dir / "program")),
                             r"^runtime\.goexit[^;]*;.*main\.ask;.*[sS]yscall")

    @needs_perf
    def test_a_file_from_perf_is_unwound_when_it_is_read(self):
        perf_record(workload("stack_shapes"), "callers")
        stacks = folded()
        self.assertEqual({stack[-2]: count for stack, count in stacks.items()},
                         {"thirty": 30, "seventy": 70})
        for stack in stacks:
            self.assert_whole(stack, "callers", stack[-2])


@live
@needs("gdb")
class AgainstGdb(Stacks):
    """Without address randomization, the two must agree on every address."""

    SHAPES = "recursion 3 realigned 100 signalled threads".split()
    SCRIPT = """python
gdb.execute("set backtrace past-main")
gdb.execute("handle SIGUSR1 nostop noprint")
gdb.execute("catch syscall getppid")
gdb.execute("run")
while gdb.selected_inferior().pid:
    frame, pcs = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            pcs.append(frame.pc())
        frame = frame.older()
    print("STACK", *pcs)
    gdb.execute("continue")
    gdb.execute("continue")
"""

    def compare(self, program):
        (self.dir / "script").write_text(self.SCRIPT)
        output = run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent",
                     "-x", "script", "--args", program, *self.SHAPES).stdout
        theirs = [list(map(int, line.split())) for line in re.findall("(?m)^STACK (.*)", output)]
        run("setarch", "-R", TPPROF, "record", "-e", EVENT, "--", program, *self.SHAPES)
        samples = tpprof("script", "--json", "--no-inline").json_lines()
        ours = [[int(frame["ip"], 16) for frame in sample["stack"]] for sample in samples]
        self.assertEqual([len(stack) for stack in ours], [len(stack) for stack in theirs])
        self.assertEqual(len(ours), 5)
        # Around a signal, an address is stored plus 1.
        for stack, wanted in zip(ours, theirs):
            self.assertLessEqual({a - b for a, b in zip(stack, wanted)}, {0, 1})
        self.assertEqual([frame["sym"] for frame in samples[0]["stack"]][1:4], ["recursion"] * 3)
        self.assertEqual(samples[0]["stack"][-1]["sym"], "_start")

    def build(self, compiler, linker, *flags):
        for program in (compiler, "ld." + linker):
            if not shutil.which(program):
                self.skipTest("needs " + program)
        flags = [*flags, *PLAIN_CALLS, "-pthread", "-fuse-ld=" + linker]
        if "-shared" not in flags:
            return compile_program(SOURCE, *flags, compiler=compiler)
        library = compile_program(SOURCE, "-DLIBRARY", "-fPIC", *flags, compiler=compiler,
                                  output="libshapes.so")
        return compile_program("int library_main(int, char **);\n"
                               "int main(int c, char **v) { return library_main(c, v); }", library)

    def test_gcc_bfd_pie(self):
        self.compare(self.build("gcc", "bfd", "-O2", "-fPIE", "-pie"))

    def test_gcc_bfd_static(self):
        self.compare(self.build("gcc", "bfd", "-Os", "-static"))

    def test_gcc_gold_fixed_address(self):
        self.compare(self.build("gcc", "gold", "-O0", "-fno-pie", "-no-pie"))

    def test_clang_lld_shared(self):
        self.compare(self.build("clang", "lld", "-O2", "-shared"))

    def test_clang_lld_debug_frame(self):
        self.compare(self.build("clang", "lld", "-O1", "-g", "-fno-asynchronous-unwind-tables"))


@live
@host_only
@x86_64
class DeferredChains(Stacks):
    """perf 6.1 cannot ask for these, so the test opens the event and writes the file itself."""

    SOURCE = """static char page[1 << 20];
        void deep(int depth) { if (depth) deep(depth - 1); else page[1 << 19] = 1; }
        int main(void) { deep(300); return 0; }"""

    def page_faults(self):
        """The event's attr, and its records from a run of the program."""
        exclude_kernel, mmap_, comm, on_exec, id_all, mmap2, build_id = 5, 8, 9, 12, 18, 23, 34
        bits = (0, exclude_kernel, mmap_, comm, on_exec, id_all, mmap2, build_id, 38, 39)
        ip_tid_time_chain = 0x27
        attr = struct.pack("IIQQQQQ", 1, 128, 2, 1, ip_tid_time_chain, 0,
                           sum(1 << bit for bit in bits)).ljust(128, b"\0")
        process = start("sh", "-c", 'echo; read line; exec "$0"', compile_program(self.SOURCE),
                        stdin=subprocess.PIPE)
        process.stdout.readline()
        fd = libc.syscall(298, attr, process.pid, -1, -1, 0)
        if fd < 0:
            skip_optional("needs a kernel with deferred user chains")
        with open(fd, "rb") as event, mmap.mmap(event.fileno(), 257 * 4096) as ring:
            finish(process)
            data = ring[4096:4096 + struct.unpack_from("Q", ring, 1024)[0]]
        records = []
        while data:
            size = struct.unpack_from("H", data, 6)[0]
            records.append(data[:size])
            data = data[size:]
        return attr, records

    def read(self, attr, records):
        head = b"PERFILE2" + struct.pack("QIHH", 16, 64, 0, 144) + attr + bytes(8)
        (self.dir / "perf.data").write_bytes(head + b"".join(records))
        return folded()

    def test_merged_beyond_the_sysctl_or_else_marked(self):
        attr, records = self.page_faults()
        self.assertIn(("main", *["deep"] * 301), [stack[-302:] for stack in self.read(attr, records)])
        samples = sum(record[0] == 9 for record in records)
        self.read(attr, [record for record in records if record[0] != 22])
        self.assert_truncated(no_user_part=samples)


if __name__ == "__main__":
    main()

"""What differs on arm64: the link register, the vDSO, roots, and the calls of 32-bit programs."""

import platform
import struct
from collections import Counter
from pathlib import Path

from harness import TestCase, live, main, run, skip_optional, tpprof, workload


@live
class OnArm64(TestCase):
    def setUp(self):
        super().setUp()
        if platform.machine() != "aarch64":
            skip_optional("needs arm64")


def record(*options, shapes):
    """Counts by stack: a tuple of names from the outermost in."""
    tpprof("record", *options, "--", workload("stack_shapes"), *shapes.split())
    stacks = Counter()
    for line in tpprof("report", "--folded", "--no-inline", "--weight", "count").stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";")[1:])] += int(count)
    return stacks


class Stacks(OnArm64):
    def test_frame_pointers_keep_the_caller_of_a_leaf(self):
        stacks = record("--call-graph", "fp", "-e", "syscalls:sys_enter_getppid",
                        shapes="callers recursion 3")
        self.assertEqual({stack[stack.index("main") + 1:]: count for stack, count in stacks.items()},
                         {("callers", "thirty", "getppid"): 30, ("callers", "seventy", "getppid"): 70,
                          ("recursion", "recursion", "recursion", "getppid"): 1})

    def test_every_sample_in_the_vdso_has_its_callers(self):
        for mode in ("auto", "fp"):
            stacks = record("--call-graph", mode, "-e", "cpu-clock:u", shapes="vdso 400000")
            inner = {stack[stack.index("main"):] for stack in stacks if "vdso" in stack}
            self.assertIn(("main", "vdso", "clock_gettime", "__kernel_clock_gettime"), inner)
            for stack in stacks:
                if stack[-1] == "__kernel_clock_gettime":
                    self.assertEqual(stack[-4:-1], ("main", "vdso", "clock_gettime"), mode)
                if stack[-1] == "clock_gettime":
                    self.assertEqual(stack[-3:-1], ("main", "vdso"), mode)

    def test_both_sides_of_exec_and_clone_are_whole(self):
        record("-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit/call-graph=auto/",
               shapes="threads 2 cloned forked vforked signalled")
        self.assertEqual(tpprof("report", "--json").json()["quality"]["truncated_by"], {})

    def test_a_coroutine_ends_at_its_own_root(self):
        (stack,) = record("-e", "syscalls:sys_enter_getppid", shapes="context")
        self.assertEqual(stack[1:], ("in_context", "leaf", "getppid"))

    def test_the_function_that_switched_away_is_there_once(self):
        stacks = record("-e", "context-switches/period=1/", shapes="forked 3")
        self.assertEqual({stack.count(stack[-1]) for stack in stacks}, {1}, stacks)


def write_program(machine, instructions):
    """A static executable of these words, for EM_ARM (40) or EM_AARCH64 (183)."""
    code = struct.pack(f"<{len(instructions)}I", *instructions)
    base, eabi_version_5, executable = 0x10000, 0x05000000, 5
    if machine == 40:
        size = 52 + 32 + len(code)
        headers = struct.pack("<4s3B9xHHIIIIIHHH6x8I", b"\x7fELF", 1, 1, 1, 2, machine, 1, base + 84,
                              52, 0, eabi_version_5, 52, 32, 1,
                              1, 0, base, base, size, size, executable, 4096)
    else:
        size = 64 + 56 + len(code)
        headers = struct.pack("<4s3B9xHHIQQQIHHH6xII6Q", b"\x7fELF", 2, 1, 1, 2, machine, 1,
                              base + 120, 64, 0, 0, 64, 56, 1,
                              1, executable, 0, base, base, size, size, 4096)
    path = Path("program").resolve()
    path.write_bytes(headers + code)
    path.chmod(0o755)
    return path


def arm_program(*calls):
    """Makes each call, given as its number and then its arguments, and exits."""
    def load(register, value):
        return [opcode | (half >> 12) << 16 | register << 12 | half & 0xfff
                for opcode, half in ((0xe3000000, value & 0xffff), (0xe3400000, value >> 16))]

    code = []
    for number, *arguments in (*calls, (248, 0)):
        for register, value in (*enumerate(arguments), (7, number)):
            code += load(register, value)
        code.append(0xef000000)  # svc #0
    path = write_program(40, code)
    try:
        run(path)
    except OSError:
        skip_optional("this machine cannot run 32-bit programs")
    return path


def arm64_program(*calls):
    code = []
    for number, *arguments in (*calls, (94, 0)):
        for register, value in (*enumerate(arguments), (8, number)):
            code.append(0xd2800000 | value << 5 | register)  # movz
        code.append(0xd4000001)  # svc #0
    return write_program(183, code)


GETPID, PREAD64, OPEN, CLONE, SET_TLS = 20, 180, 5, 120, 0xf0005
CLONE_SIGHAND = 0x800  # alone it is refused, so that no child is made


class Calls(OnArm64):
    def trace(self, *arguments):
        result = tpprof("trace", "-o", "lines", *arguments)
        return Path("lines").read_text(), result.stderr

    def test_a_32_bit_programs_calls_have_names_and_arguments(self):
        program = arm_program((GETPID,), (PREAD64, 99, 16, 1, 7, 2, 1), (OPEN, 0, 0o40000),
                              (SET_TLS, 0x1234))
        lines, _ = self.trace(program)
        for call in ("getpid() = ", f"pread64(99, 0x10, 1, {2**32 + 2}) = -1 EBADF",
                     "open(NULL, O_RDONLY|O_DIRECTORY) = -1 EFAULT", "set_tls(0x1234) = 0",
                     "exit_group(0)"):
            self.assertIn(call, lines)
        lines, _ = self.trace("-e", "getpid,set_tls", program)
        self.assertEqual([line.split()[-3].split("(")[0] for line in lines.splitlines() if "+++" not in line],
                         ["getpid", "set_tls"])

    def test_a_32_bit_child_is_not_missed_silently(self):
        command = ["sh", "-c", f"{arm_program((GETPID,))}; true"]
        self.assertIn("32-bit", self.trace("-e", "getpid", *command)[1])
        self.assertIn("32-bit", tpprof("stat", "-e", "syscalls:getpid", *command).stderr)

    def test_clones_arguments_by_name(self):
        for build, number in ((arm64_program, 220), (arm_program, CLONE)):
            program = build((number, CLONE_SIGHAND, 0, 0x30, 0x40, 0x50))
            tpprof("record", "-e", "syscalls:clone", program)
            self.assertIn("clone(CLONE_SIGHAND, NULL, 0x30, 0x40, 0x50)",
                          self.trace("-i", "perf.data")[0])
            self.assertNotEqual(tpprof("report", "--folded", "--where",
                                       "tls == 0x40 && child_tidptr == 0x50").stdout, "")


if __name__ == "__main__":
    main()

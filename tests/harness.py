"""What the command-line and terminal tests share.

    from harness import TestCase, live, main, tpprof, workload

    @live
    class Counting(TestCase):
        def test_opens(self):
            result = tpprof("stat", "--json", "-e", "syscalls:open", workload("opens"))
            self.assertEqual(...)

    if __name__ == "__main__":
        main()

Each test starts in an empty directory of its own, and whatever it started ends with it. Outside
a test, as in setUpClass, the directory is SHARED. As root, importing this module moves the process
to a private mount namespace with tracefs mounted.
"""

import atexit
import contextlib
import ctypes
import errno
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("TPPROF_BUILD", "build")
TPPROF = BUILD / "tpprof"
TRACEFS = Path("/sys/kernel/tracing")
CORPUS = ROOT / os.environ["CORPUS"] if os.environ.get("CORPUS") else None

IS_ROOT = os.geteuid() == 0
KERNEL_OPTIONS = Path("/proc/cmdline").read_text().split()
IN_GUEST = "tpprof.guest" in KERNEL_OPTIONS
IS_X86 = os.uname().machine == "x86_64"
SANITIZED = BUILD.name in ("address", "thread")
TIMEOUT = 300 if IN_GUEST else 120
NOBODY = 65534

# A skip whose reason starts so is acceptable in CI.
OPTIONAL = "optional: "
GUEST_ONLY = "runs only in the QEMU guest"
SANITIZER_MARKS = ("Sanitizer:", "runtime error:")
CAPABILITIES = {"dac_read_search": 2, "ipc_lock": 14, "sys_ptrace": 19, "sys_admin": 21,
                "syslog": 34, "perfmon": 38, "bpf": 39}

libc = ctypes.CDLL(None, use_errno=True)
cleanups = [contextlib.ExitStack()]
main = unittest.main


def isolate():
    """Mounts tracefs where only this process and its children see it."""
    clone_newns, recursive_private = 0x20000, 0x4000 | 0x40000
    if not IS_ROOT or libc.unshare(clone_newns):
        return
    if libc.mount(None, b"/", None, recursive_private, None) == 0:
        if not (TRACEFS / "events").exists():
            libc.mount(b"tracefs", bytes(TRACEFS), b"tracefs", 0, None)


def prepare_environment():
    for name in ("NO_COLOR", "PAGER", "TPPROF_PAGER", "DEBUGINFOD_URLS", "TMUX", "COLUMNS",
                 "LINES", "LESS", "LANGUAGE", "LC_ALL", "LC_CTYPE", "MAKEFLAGS", "MAKELEVEL"):
        os.environ.pop(name, None)
    os.environ["LANG"] = "C.UTF-8"
    os.environ.setdefault("ASAN_OPTIONS", "exitcode=86:allocator_may_return_null=1")
    os.environ.setdefault("UBSAN_OPTIONS", "exitcode=86:print_stacktrace=1")
    os.environ.setdefault("TSAN_OPTIONS", "exitcode=86:die_after_fork=0")


def new_directory():
    """One that lasts as long as the current test, and that an ordinary user can enter."""
    directory = Path(tempfile.mkdtemp(prefix="tpprof-test-")).resolve()
    directory.chmod(0o755)
    cleanups[-1].callback(shutil.rmtree, directory, ignore_errors=True)
    return directory


isolate()
prepare_environment()
atexit.register(cleanups[0].close)
SHARED = new_directory()
os.chdir(SHARED)
CAN_TRACE = IS_ROOT and os.access(TRACEFS / "events", os.R_OK)


class TestCase(unittest.TestCase):
    """self.dir is the test's own directory, and the current one."""

    maxDiff = None
    runs_in_guest = False

    def run(self, result=None):
        cleanups.append(contextlib.ExitStack())
        try:
            self.dir = new_directory()
            os.chdir(self.dir)
            return super().run(result)
        finally:
            os.chdir(SHARED)
            cleanups.pop().close()


# Decorators, for a test or a class.

def live(test):
    """Needs root and tracefs. Runs on this kernel and again on the guest's."""
    test.runs_in_guest = True
    return unittest.skipUnless(CAN_TRACE, "needs root and tracefs")(test)


def skip_if_nosuid():
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        skip_optional("the directory of the test is mounted nosuid")


def guest_only(test):
    """For what would disturb a real machine: -a, -C, -G, sysctls, CPU hotplug."""
    test.runs_in_guest = test.runs_only_in_guest = True
    return unittest.skipUnless(IN_GUEST, GUEST_ONLY)(test)


def host_only(test):
    """Keeps a live test out of the guest, where everything is some twenty times slower.
    GUEST_APPEND=tpprof.heavy lets it in."""
    return unittest.skipIf(IN_GUEST and "tpprof.heavy" not in KERNEL_OPTIONS,
                           "too heavy for the guest")(test)


def needs(*programs):
    """The guest has python3, strace and everyday commands, but no perf, gdb, tmux or compiler."""
    missing = [program for program in programs if not shutil.which(program)]
    return unittest.skipIf(missing, f"needs {', '.join(missing)}")


needs_root = live
x86_64 = unittest.skipUnless(IS_X86, OPTIONAL + "needs x86-64")
needs_tracefs = unittest.skipUnless(CAN_TRACE, "needs root and tracefs")  # never in the guest
needs_perf = needs("perf")
needs_corpus = unittest.skipUnless(CORPUS, OPTIONAL + "needs CORPUS=DIR")
unsanitized = unittest.skipIf(SANITIZED, OPTIONAL + "is for the build without sanitizers")


def skip_optional(reason):
    """Skips for want of something that CI may lack too, such as hardware counters."""
    raise unittest.SkipTest(OPTIONAL + reason)


class Disturbed(AssertionError):
    """The one kind of failure after which a test is tried again."""


@contextlib.contextmanager
def unless_stalled():
    """Around assertions on measured time, which a machine that stalls can upset. A test that fails
    only here has three tries. Run no program inside, so that a crash is never excused."""
    try:
        yield
    except AssertionError as failure:
        raise Disturbed(str(failure).partition("\n")[0][:200]) from failure


# Running programs.

class Result(subprocess.CompletedProcess):
    def json(self, stream="stdout"):
        return json.loads(getattr(self, stream))

    def json_lines(self, stream="stdout"):
        return [json.loads(line) for line in getattr(self, stream).split("\n") if line]


def become_nobody(capabilities):
    set_keepcaps, cap_ambient, ambient_raise, version_3 = 8, 47, 2, 0x20080522
    bits = [CAPABILITIES[name] for name in capabilities]
    low, high = (sum(1 << bit for bit in bits) >> shift & 0xffffffff for shift in (0, 32))
    libc.prctl(set_keepcaps, 1, 0, 0, 0)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    header = (ctypes.c_uint32 * 2)(version_3, 0)
    if libc.capset(header, (ctypes.c_uint32 * 6)(low, low, low, high, high, high)):
        raise OSError(ctypes.get_errno(), "capset")
    for bit in bits:
        libc.prctl(cap_ambient, ambient_raise, bit, 0, 0)


def public(path):
    """A copy of the file that an ordinary user can read and run."""
    copy = new_directory() / Path(path).name
    shutil.copyfile(path, copy)
    copy.chmod(0o755)
    return copy


def end(process):
    """Kills the process group that start() made, unless its leader has been waited for."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with contextlib.suppress(BrokenPipeError):
                stream.close()


def start(*argv, env=None, user=False, capabilities=(), limits=None, binary=False, **popen):
    """Starts a program in a session of its own, with pipes for its output, and returns a Popen.

    env adds variables, or removes those given as None. user=True runs as an ordinary user, who is
    given the current directory, with these capabilities. limits is like {"NOFILE": (soft, hard)}.
    """
    drop = (user or capabilities) and IS_ROOT
    if drop:
        os.chown(".", NOBODY, NOBODY)
        argv = [public(word) if isinstance(word, Path) and word.is_relative_to(ROOT) else word
                for word in argv]

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        for name, limit in (limits or {}).items():
            pair = limit if isinstance(limit, tuple) else (limit, limit)
            resource.setrlimit(getattr(resource, "RLIMIT_" + name), pair)
        if drop:
            become_nobody(capabilities)

    variables = {**os.environ, **(env or {})}
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if not binary:
        options.update(encoding="utf-8", errors="surrogateescape")
    process = subprocess.Popen(
        [word if isinstance(word, bytes) else str(word) for word in argv],
        env={name: str(value) for name, value in variables.items() if value is not None},
        start_new_session=True, preexec_fn=prepare, **{**options, **popen})
    cleanups[-1].callback(end, process)
    return process


def finish(process, status=0, input=None, timeout=TIMEOUT):
    """Waits for what start() returned. Fails on a sanitizer's report, and on any exit status but
    this one, one of this tuple, or with None any at all."""
    command = shlex.join(map(os.fsdecode, process.args))
    try:
        stdout, stderr = process.communicate(input, timeout)
    except subprocess.TimeoutExpired as expired:
        end(process)
        raise AssertionError(f"{command} still ran after {timeout} s: {expired.stderr}") from None
    complaints = os.fsdecode(stderr or "")
    accepted = (status,) if isinstance(status, int) else status or (process.returncode,)
    if process.returncode not in accepted or any(m in complaints for m in SANITIZER_MARKS):
        raise AssertionError(f"{command} ended with status {process.returncode}, "
                             f"expected {status}:\n{complaints[-6000:]}")
    return Result(process.args, process.returncode, stdout, stderr)


def run(*argv, status=0, input=None, timeout=TIMEOUT, **options):
    """start() and finish(). Output is text unless binary=True or the input is bytes."""
    if input is not None:
        options.update(stdin=subprocess.PIPE)
        options.setdefault("binary", isinstance(input, bytes))
    return finish(start(*argv, **options), status, input, timeout)


def tpprof(*arguments, **options):
    return run(TPPROF, *arguments, **options)


def workload(name):
    """The program built from tests/workloads/NAME.c."""
    path = ROOT / "build/workloads" / name
    if path.exists():
        return path
    if "-m32" in (ROOT / f"tests/workloads/{name}.c").read_text().split("\n")[0]:
        raise unittest.SkipTest("needs a 32-bit compiler, and 'make workloads'")
    raise AssertionError(f"{path} is missing: run 'make workloads'")


def tool(name):
    """The program built from tests/tools/NAME.c, which is linked with tpprof's own code."""
    return BUILD / "tools" / name


def compile_program(source, *flags, output="program", compiler="gcc"):
    """Builds a Path, or a string of C or C++, in the current directory; returns the result."""
    if not shutil.which(compiler):
        raise unittest.SkipTest(f"needs {compiler}")
    output = Path(output).resolve()
    if isinstance(source, str):
        text, source = source, output.with_name(output.name + (".cc" if "++" in compiler else ".c"))
        source.write_text(text)
    run(compiler, "-D_GNU_SOURCE", "-o", output, source, *flags)
    return output


def wait_until(condition, what="a condition", timeout=TIMEOUT):
    """Polls until the condition gives something true, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


@contextlib.contextmanager
def sysctl(name, value):
    """Sets a sysctl for a while, in the guest only."""
    assert IN_GUEST, "sysctls are changed only in the guest"
    path = Path("/proc/sys", *name.split("."))

    def write(text):
        # Events that are still being closed in the background make some of them EBUSY.
        try:
            return path.write_text(text)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return False

    before = path.read_text()
    wait_until(lambda: write(str(value)), f"{name} to be writable")
    try:
        yield
    finally:
        wait_until(lambda: write(before), f"{name} to be writable")


class Terminal:
    """A program in a tmux server of its own: Terminal(TPPROF, "report").wait_for("[Functions]")"""

    def __init__(self, *argv, columns=100, lines=30, env=None):
        if not shutil.which("tmux"):
            raise unittest.SkipTest("needs tmux")
        directory = new_directory()
        self.socket, self.status_file = directory / "socket", directory / "status"
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        # The shell stays, so that the last screen and the terminal's modes can still be read.
        script = 'trap : INT QUIT; env "$@"; echo $? >"$0"; exec sleep 1000'
        cleanups[-1].callback(self.close)
        self.tmux("-f", "/dev/null", "start-server", ";", "set", "-g", "status", "off", ";",
                  "set", "-s", "escape-time", "0", ";",
                  "new-session", "-d", "-x", columns, "-y", lines, "-c", os.getcwd(),
                  "sh", "-c", script, self.status_file, *variables, *argv)

    def tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-S", str(self.socket), *map(str, arguments)]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=check,
                              encoding="utf-8", errors="replace", timeout=TIMEOUT).stdout

    def close(self):
        """Not by a hangup alone: its SIGCONT can leave LeakSanitizer's check spinning for ever."""
        group = self.tmux("display-message", "-p", "#{pane_pid}", check=False).strip()
        if group:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(group), signal.SIGKILL)
        self.tmux("kill-server", check=False)

    def screen(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def query(self, variable):
        """One of tmux's format variables, such as alternate_on, cursor_flag or pane_tty."""
        return self.tmux("display-message", "-p", "#{" + variable + "}").strip()

    def press(self, *keys):
        """By tmux's names: "q", "Enter", "Down", "Escape", "C-c"."""
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-H", *(f"{byte:02x}" for byte in text.encode()))

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, wanted, timeout=60):
        """Waits for a string, a compiled pattern or a function of the screen. Returns the screen,
        whose lower lines may not have been drawn yet."""
        def look():
            screen = self.screen()
            test = getattr(wanted, "search", wanted)
            return (test(screen) if callable(test) else wanted in screen) and screen
        return wait_until(look, lambda: f"{wanted!r} on this screen:\n{self.screen()}", timeout)

    def wait_until_gone(self, text):
        return self.wait_for(lambda screen: text not in screen)

    def wait_for_exit(self):
        """Returns the exit status."""
        return int(wait_until(lambda: self.status_file.exists() and self.status_file.read_text(),
                              lambda: f"the end of the program on this screen:\n{self.screen()}"))

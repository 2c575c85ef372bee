"""Command lines, the process tree, signals, exits, sockets at attach, and strace's flags."""

import os
import re
import sys
import time
from pathlib import Path

from harness import (TPPROF, TestCase, finish, host_only, live, main, start, tpprof, wait_until,
                     workload)

SOCKETS = """import socket, sys, time
server = socket.create_server(("127.0.0.1", 0))
local = socket.socket(socket.AF_UNIX); local.bind("local.sock"); local.listen()
client, local_client = socket.create_connection(server.getsockname()), socket.socket(socket.AF_UNIX)
local_client.connect("local.sock")
sockets = [server, client, server.accept()[0], local, local_client, local.accept()[0]]
print(server.getsockname()[1], flush=True)
while True:
    [each.getsockname() for each in sockets]
    time.sleep(0.02)"""


def trace(*arguments, **options):
    result = tpprof("trace", "-o", "trace.out", *arguments, **options)
    result.stdout = Path("trace.out").read_text()
    return result


def values(keys):
    return [row["keys"] for row in tpprof("report", "--json", "--sort", keys).json()["rows"]]


def processes(*arguments):
    return tpprof("report", "--processes", "--json", *arguments).json()["processes"]


@live
class Processes(TestCase):
    def test_tree(self):
        script = "sleep 0.3; sh -c 'sleep 0.31; exit 3'; exit 5"
        tpprof("record", "-e", "syscalls:close", "--call-graph", "none", "sh", "-c", script, status=5)
        rows = processes()
        self.assertEqual([(row["depth"], row["cmdline"], row["exit_status"]) for row in rows],
                         [(0, f"sh -c {script}", 5), (1, "sleep 0.3", 0),
                          (1, "sh -c sleep 0.31; exit 3", 3), (2, "sleep 0.31", 0)])
        self.assertEqual([row["ppid"] for row in rows[1:]], [rows[i]["pid"] for i in (0, 0, 2)])
        self.assertGreaterEqual(rows[1]["elapsed"], 300_000_000)
        self.assertGreaterEqual(rows[2]["start"], rows[1]["start"] + rows[1]["elapsed"])
        self.assertEqual([row["depth"] for row in processes("--where", "cmdline == 'sleep 0.31'")], [0, 1, 2])
        self.assertRegex(tpprof("report", "--processes").stdout, r"(?m)  3 +sh -c sleep 0.31; exit 3$")
        self.assertIn('"name":"sleep 0.31"', tpprof("export", "--format", "trace-event", "-o", "-").stdout)

    @host_only
    def test_never_another_programs_command_line(self):
        """Each program runs the next at once."""
        tpprof("record", "-e", "syscalls:*", "--call-graph", "none", "sh", "-c",
               "for i in $(seq 60); do env nice -n 0 sh -c : $i; done")
        named = [row for row in values("comm,cmdline") if not row["cmdline"].startswith("[missing: ")]
        self.assertGreater(len(named), 1)
        self.assertEqual([row for row in named if row["cmdline"].split()[0] != row["comm"]], [])

    @host_only
    def test_keys_of_a_running_process(self):
        loop = start(workload("bench_loop"), 10**12, 1)
        tpprof("record", "-e", "cpu-clock", "-p", loop.pid, "--duration", "300ms")
        row, = values("cmdline,ppid,cgroup")
        self.assertEqual((row["cmdline"], row["ppid"]), (f"{workload('bench_loop')} {10**12} 1", os.getpid()))
        self.assertIn(f":{row['cgroup']}\n", Path("/proc/self/cgroup").read_text())
        process, = processes()
        self.assertEqual((process["state"], process["began_earlier"]), ("running", True))
        self.assertGreater(process["cpu_time"], 0)

    @host_only  # the guest lacks the modules of sock_diag
    def test_sockets_at_attach(self):
        server = start(sys.executable, "-ISc", SOCKETS)
        port = server.stdout.readline().strip()
        tracer = start(TPPROF, "trace", "-e", "getsockname", "-o", "out", "-p", server.pid)
        wait_until(lambda: Path("out").exists() and Path("out").read_text().count("\n") >= 12)
        tracer.terminate()
        finish(tracer)
        self.assertEqual(set(re.findall(r"\(\d+<(.*?)>", Path("out").read_text())),
                         {f"tcp:listen:127.0.0.1:{port}", f"tcp:127.0.0.1:{port}",
                          f"tcp:accepted:127.0.0.1:{port}", "unix:listen:local.sock",
                          "unix:local.sock", "unix:accepted:local.sock"})


@live
@host_only
class LikeStrace(TestCase):
    def test_signals_and_exits(self):
        command = ("-e", "kill", "sh", "-c", "trap : USR1; kill -USR1 $$; kill -TERM $$")
        self.assertRegex(trace(*command, status=143).stdout,
                         r"kill\(\d+, SIGUSR1\) = 0\n.* --- SIGUSR1 {si_signo=SIGUSR1, si_code=SI_USER} ---\n"
                         r".*SIGTERM\) = 0\n.* \+\+\+ killed by SIGTERM \+\+\+\n\Z")
        self.assertEqual([line.get("syscall") for line in trace("--json", *command, status=143).json_lines()],
                         ["kill", "kill"])
        lines = trace("--json", "--signals", *command, status=143).json_lines()
        self.assertEqual((lines[1]["signal"], lines[3]["killed_by"]), ("SIGUSR1", "SIGTERM"))

    def test_f_waits_for_children(self):
        result = trace("-f", "-e", "mkdir,mkdirat", "sh", "-c", "(sleep 0.2; mkdir late) & exit 3", status=3)
        self.assertRegex(result.stdout, r"(?s)exited with 3 .* mkdir")
        self.assertNotIn("left children", result.stderr)

    def test_results_and_paths(self):
        Path("here").write_text("x")
        command = ("--json", "-e", "openat", "sh", "-c", "cat here gone; :")
        self.assertEqual({call["ret"] >= 0 for call in trace("-z", *command).json_lines()}, {True})
        self.assertEqual({call["ret"] >= 0 for call in trace("-Z", *command).json_lines()}, {False})
        with open("here") as file:
            calls = trace("-P", "here", "--json", "-e", "read", "cat", stdin=file).json_lines()
        self.assertEqual([call["ret"] for call in calls], [1, 0])

    def test_names_outlast_an_exec_as_their_descriptors_do(self):
        """Python sets and clears the flag with ioctl. The new program asks for it with fcntl."""
        program = """import fcntl, os
for fd in range(40, 45):
    os.dup2(0, fd, inheritable=fd < 43)
os.set_inheritable(41, False); fcntl.fcntl(42, fcntl.F_SETFD, fcntl.FD_CLOEXEC); os.set_inheritable(43, True)
os.execlp("bash", "bash", "-c", "for fd in 40 41 42 43 44; do : >&$fd; done 2>&-; :")"""
        Path("given").touch()

        def named(*selection):
            with open("given", "r+") as given:
                text = trace(*selection, sys.executable, "-ISc", program, stdin=given).stdout
            calls = re.findall(r"bash/\d+ dup[23]\((4[0-4])(<.*/given>)?", text)
            return {int(fd): bool(name) for fd, name in calls}

        self.assertEqual(named(), {40: True, 41: False, 42: False, 43: True, 44: False})
        self.assertEqual(named("-e", "dup*"), dict.fromkeys(range(40, 45), False))

    def test_times_and_summaries(self):
        self.assertRegex(trace("-ttT", "-yy", "-e", "exit_group", "true").stdout, r"\A\d\d:\d\d:\d\d\.\d{6} ")
        before = time.time()
        self.assertTrue(before - 1 < float(trace("-ttt", "true").stdout.split()[0]) < time.time() + 1)
        self.assertRegex(trace("-r", "true").stdout, r"\A +0\.000000 ")
        self.assertRegex(trace("-c", "true").stdout, r"\A *syscall +calls")
        self.assertRegex(trace("-S", "true").stdout, r"(?s)exit_group\(0\).*syscall +calls")


class Usage(TestCase):
    def test_habits_from_strace(self):
        for arguments, remedy in ((("-s", "200", "true"), "--args=200"), (("-s200", "true"), "--args=SIZE"),
                                  (("-t", "true"), "use -tt"), (("-C", "true"), "use -S"),
                                  (("-z", "-Z", "true"), "choose one"), (("--args=1G", "true"), "16384"),
                                  (("--args", "200", "true"), "--args=200"), (("-ttp", "1"), "apart from"),
                                  (("-e", "signal=none", "true"), "-q"), (("-EA=b", "true"), "NAME=VALUE"),
                                  (("--args", "-i", "file"), "record --args")):
            with self.subTest(arguments):
                self.assertIn(remedy, tpprof("trace", *arguments, status=2).stderr)


if __name__ == "__main__":
    main()

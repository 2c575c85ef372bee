"""report and top in a real terminal."""

import os
import re
import signal
from pathlib import Path

from harness import (SHARED, TPPROF, Terminal, TestCase, host_only, live, main, run, tpprof,
                     wait_until, workload)


def child_of(pid):
    return int(wait_until(lambda: Path(f"/proc/{pid}/task/{pid}/children").read_text()).split()[0])


@host_only
@live
class InTerminal(TestCase):
    def assert_restored(self, terminal):
        wait_until(lambda: terminal.query("alternate_on") == "0", "the usual screen")
        for flag, value in (("cursor", "1"), ("mouse_any", "0"), ("mouse_sgr", "0")):
            self.assertEqual(terminal.query(f"{flag}_flag"), value, flag)
        modes = run("stty", "-a", "-F", terminal.query("pane_tty")).stdout.split()
        self.assertLessEqual({"icanon", "echo"}, set(modes))


class Report(InTerminal):
    @classmethod
    def setUpClass(cls):
        cls.data = SHARED / "calls.data"
        tpprof("record", "-e", "syscalls:getppid,syscalls:getuid", "-o", cls.data,
               workload("browsed"))

    def browse(self, *arguments, **options):
        terminal = Terminal(TPPROF, "report", "-i", self.data, "--weight", "count", *arguments,
                            **options)
        terminal.wait_for("[Functions]")
        return terminal

    def test_keys_resize_and_quit(self):
        terminal = self.browse(columns=80, lines=24)
        terminal.press("Down", "Right")
        terminal.wait_for(re.compile("▾ .*getuid.*\n.*ask_user"))
        terminal.resize(3, 2)
        terminal.wait_until_gone("getuid")
        terminal.resize(250, 50)
        terminal.wait_for(lambda screen: len(screen.split("\n")[0]) > 240 and "ask_user" in screen)
        terminal.press("q")
        self.assertEqual(terminal.wait_for_exit(), 0)
        self.assert_restored(terminal)

    def test_mouse(self):
        for term in ("xterm-256color", "screen"):
            terminal = self.browse(env={"TERM": term}, columns=250)
            self.assertEqual(terminal.query("mouse_sgr_flag"), "1")
            terminal.wait_for("unpaired")  # while it loads, there is nothing to click on
            terminal.type("\033[<0;240;1M\033[<0;240;1m")
            terminal.wait_for("Data quality")
            terminal.type("6\033[<65;10;10M")
            terminal.wait_for("─ 4 of 3,050")

    def test_an_unknown_sequence_is_no_keys(self):
        terminal = self.browse()
        terminal.type("\033[1;5;2Xi")
        self.assertIn("[Functions]", terminal.wait_for("Data quality"))

    def test_wide_characters(self):
        terminal = self.browse()
        terminal.type("6/漢字\r")
        terminal.wait_for(re.compile(r"3,001 of 3,050 +\\x1b\[2J漢字\\n"))

    def test_colour_only_where_wanted(self):
        colour = re.compile(r"\033\[[0-9;]*\b[34][0-8]\b")
        self.assertRegex(self.browse().screen(colours=True), colour)
        for env in ({"NO_COLOR": "1"}, {"TERM": "vt100"}):
            self.assertNotRegex(self.browse(env=env).screen(colours=True), colour)

    def test_ascii_locale(self):
        terminal = self.browse(env={"LC_ALL": "C"})
        terminal.press("E")
        self.assertTrue(terminal.wait_for("|-").isascii())

    def test_signals_restore_the_terminal(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT):
            terminal = self.browse()
            os.kill(child_of(terminal.query("pane_pid")), number)
            self.assertEqual(terminal.wait_for_exit(), 128 + number)
            self.assert_restored(terminal)

    def test_suspend_and_resume(self):
        terminal = Terminal("sh", "-mc", '"$0" report -i "$1"; echo stopped; read go; fg',
                            TPPROF, self.data)
        terminal.wait_for("[Functions]")
        terminal.press("C-z")
        terminal.wait_for("stopped")
        self.assert_restored(terminal)
        terminal.press("Enter")
        terminal.wait_for("[Functions]")
        terminal.press("5")
        terminal.wait_for("[Syscalls]")

    def test_an_error_is_left_on_the_usual_screen(self):
        terminal = Terminal(TPPROF, "report", "-i", self.data, "--where", "nonsense == 1")
        self.assertEqual(terminal.wait_for_exit(), 2)
        terminal.wait_for("nonsense")
        self.assert_restored(terminal)

    def test_a_pipe_leaves_the_keyboard_working(self):
        terminal = Terminal("sh", "-c", '"$0" record -q -e syscalls:getppid -o - "$1" 77 4 '
                            '2>/dev/null | "$0" report -i -', TPPROF, workload("bench_loop"))
        terminal.wait_for("77 calls")
        terminal.press("6", "End")
        terminal.wait_for("77 of 77")
        terminal.press("f")
        terminal.wait_for("another reading")

    def test_text_where_the_browser_cannot_run(self):
        terminal = Terminal(TPPROF, "--no-pager", "report", "-i", self.data, env={"TERM": "dumb"})
        self.assertEqual(terminal.wait_for_exit(), 0)
        self.assertIn("needs a terminal",
                      tpprof("report", "--tui", "-i", self.data, status=(1, 2)).stderr)


class Top(InTerminal):
    def watch(self, *arguments):
        os.mkfifo("orders")
        self.orders = open("orders", "r+b", buffering=0)
        self.addCleanup(self.orders.close)
        terminal = Terminal(TPPROF, "top", "-d", "50ms", "--weight", "count", *arguments, "-e",
                            "syscalls:getppid,syscalls:getuid", workload("browsed"), "serve",
                            "orders")
        terminal.wait_for("LIVE")
        return terminal

    def order(self, terminal, order, expected):
        self.orders.write(f"{order}\n".encode())
        return terminal.wait_for(expected)

    def test_the_command_keeps_off_the_screen(self):
        terminal = self.watch()
        self.assertNotIn("served", self.order(terminal, "g100", " 100 calls"))
        terminal.press("O")
        self.assertIn("[Functions]", terminal.wait_for("served g100"))
        self.orders.close()
        terminal.wait_for("ENDED")
        terminal.press("q")
        self.assertEqual(terminal.wait_for_exit(), 3)
        terminal.wait_for("served g100")
        self.assert_restored(terminal)

    def test_quitting_ends_the_command(self):
        terminal = self.watch()
        self.order(terminal, "g1", " 1 call")
        top = child_of(terminal.query("pane_pid"))
        command = child_of(top)
        terminal.press("q")
        self.assertEqual(terminal.wait_for_exit(), 0)
        self.assertFalse(Path(f"/proc/{command}").exists())

    def test_the_cursor_stays_on_its_row(self):
        terminal = self.watch()
        self.order(terminal, "g20\nu10", " 30 calls")
        terminal.press("Down", "+")
        terminal.wait_for("└─")
        self.order(terminal, "u500", " 530 calls")
        terminal.press("Enter")
        terminal.wait_for(re.compile("› .*getuid +510 calls"))

    def test_pause_reset_and_filter(self):
        terminal = self.watch()
        self.order(terminal, "g100", " 100 calls")
        terminal.press("p")
        terminal.wait_for("PAUSED")
        terminal.press("p")
        terminal.wait_for("LIVE")
        self.order(terminal, "g11", " 111 calls")
        terminal.press("z")
        terminal.wait_for("No calls yet")
        terminal.type("fsyscall == getuid\r")
        terminal.wait_for("starts again")
        self.order(terminal, "g5\nu7", " 7 calls")
        terminal.wait_for("ask_user")
        terminal.press("6")
        terminal.wait_for("7 of 7")

    def test_a_blocked_call_is_among_the_events(self):
        os.mkfifo("silent")
        terminal = Terminal(TPPROF, "top", "-d", "50ms", "-e", "syscalls:openat", "cat", "silent")
        terminal.wait_for("LIVE")
        terminal.press("6")
        terminal.wait_for("(unfinished)")
        terminal.press("q")

    def test_decay(self):
        terminal = self.watch("--half-life", "50ms")
        self.order(terminal, "g100", " 100 calls")
        terminal.press("D")
        self.assertIn("decaying", terminal.wait_for(" 0 calls"))


if __name__ == "__main__":
    main()

"""What every command shares: finding it, --help, exit statuses, closed streams and the pager."""

import os
import re
from pathlib import Path

from harness import TPPROF, Terminal, TestCase, main, run, tpprof


class Commands(TestCase):
    def test_version(self):
        for spelling in ("--version", "-v", "version"):
            self.assertRegex(tpprof(spelling).stdout, r"\Atpprof \d+\.\d+\.\d+\n\Z")

    def test_no_command_is_a_usage_error_that_lists_them(self):
        result = tpprof(status=2)
        self.assertEqual(result.stdout, "")
        self.assertEqual(result.stderr, tpprof("--help").stdout)

    def test_misspelt_command(self):
        self.assertIn("did you mean help?", tpprof("hlep", status=2).stderr)

    def test_command_of_perf(self):
        self.assertIn("a perf command that tpprof lacks", tpprof("c2c", status=2).stderr)

    def test_hostile_text_stays_text(self):
        stderr = tpprof(b"\x1b[2J\n\xff", status=2).stderr
        self.assertIn(r"'\x1b[2J\n\xff'", stderr)

    def test_help_has_one_text_and_fits_the_screen(self):
        for command in re.findall(r"^  (\w+)  ", tpprof("--help").stdout, re.M):
            with self.subTest(command):
                text = tpprof("help", command).stdout
                self.assertIn(f"usage: tpprof {command}", text)
                self.assertEqual(tpprof(command, "--help").stdout, text)
                self.assertEqual([line for line in text.split("\n") if len(line) > 80], [])


class Streams(TestCase):
    def test_reader_that_has_left(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        self.assertEqual(tpprof("--help", stdout=writing).stderr, "")

    def test_closed_stdout(self):
        self.assertEqual(run("sh", "-c", '"$0" --help >&-', TPPROF).stderr, "")

    def test_full_disk(self):
        with open("/dev/full", "w") as full:
            self.assertIn("No space left", tpprof("--help", stdout=full, status=1).stderr)

    def test_file_size_limit(self):
        with open("help", "w") as file:
            result = tpprof("--help", stdout=file, limits={"FSIZE": 10}, status=1)
        self.assertIn("File too large", result.stderr)


class Pager(TestCase):
    MARKING = {"PAGER": "sed 's/^/paged:/'"}

    def test_used_on_a_terminal(self):
        terminal = Terminal(TPPROF, "--help", env=self.MARKING)
        terminal.wait_for("paged:usage: tpprof")
        self.assertEqual(terminal.wait_for_exit(), 0)

    def test_not_used_on_a_pipe(self):
        self.assertNotIn("paged:", tpprof("--help", env={**self.MARKING, "TERM": "xterm"}).stdout)

    def test_can_be_turned_off(self):
        for arguments, env in ((["--no-pager"], {}), ([], {"TPPROF_PAGER": ""})):
            terminal = Terminal(TPPROF, *arguments, "--help", env={**self.MARKING, **env})
            self.assertNotIn("paged:", terminal.wait_for("usage: tpprof"))

    def test_missing_pager_costs_no_output(self):
        Terminal(TPPROF, "--help", env={"PAGER": "no-such-pager"}).wait_for("usage: tpprof")

    def test_interrupt_is_left_to_the_pager(self):
        Path("pager").write_text("trap 'echo interrupted' INT; cat >/dev/null; echo ready\n"
                                 "until read -r key </dev/tty; do :; done\n")
        terminal = Terminal(TPPROF, "--help", env={"PAGER": "sh pager"})
        terminal.wait_for("ready")
        terminal.press("C-c")
        terminal.wait_for("interrupted")
        terminal.press("Enter")
        self.assertEqual(terminal.wait_for_exit(), 0)


if __name__ == "__main__":
    main()

"""top without a terminal."""

import os
import re
import signal
import time
from pathlib import Path

from harness import (TIMEOUT, TPPROF, TestCase, finish, guest_only, host_only, live, main, start,
                     tpprof, unsanitized, workload)


def last_report(text):
    return text.split("# top: ")[-1]


def read_until(process, pattern):
    deadline = time.monotonic() + TIMEOUT
    for line in process.stdout:
        assert time.monotonic() < deadline, f"no {pattern!r} came"
        if match := re.search(pattern, line):
            return match
    raise AssertionError(f"top ended before {pattern!r}: {process.stderr.read()}")


@live
class Text(TestCase):
    def orders(self):
        os.mkfifo("orders")
        orders = open("orders", "r+b", buffering=0)
        self.addCleanup(orders.close)
        return orders

    def test_the_last_report_has_every_call(self):
        result = tpprof("top", "-e", "syscalls:getppid", "--children", "-s", "sym", workload("bench_loop"), 500, 4)
        report = last_report(result.stdout)
        self.assertRegex(report, "ended after(?s:.*)500 calls")
        self.assertRegex(report, r"100\.0+%.* main\b")

    @host_only
    def test_reports_come_while_the_command_runs(self):
        orders = self.orders()
        top = start(TPPROF, "top", "-d", "20ms", "-e", "syscalls:getppid", workload("browsed"),
                    "serve", "orders")
        for order, total in ((b"g10\n", 10), (b"g5\n", 15)):
            orders.write(order)
            read_until(top, f": {total} calls")
        orders.close()
        self.assertIn("served g5", finish(top, status=3).stderr)

    @host_only
    def test_what_is_still_blocked_shows_and_counts_once(self):
        for events, row in ((("-e", "syscalls:openat", "--where", "path ~ '*orders'"), "1 call"),
                            (("--off-cpu", "--where", "state == blocked"), r"\[blocked")):
            with self.subTest(events):
                os.mkfifo("orders")
                top = start(TPPROF, "top", "-d", "20ms", *events, "cat", "orders")
                read_until(top, row)
                open("orders", "w").close()
                self.assertRegex(last_report(finish(top).stdout), row)
                os.unlink("orders")

    @host_only
    def test_decay_ends_at_zero_and_counts_on(self):
        orders = self.orders()
        top = start(TPPROF, "top", "-d", "20ms", "--decay", "--half-life", "40ms", "-e",
                    "syscalls:getppid", "--children", "-s", "sym", workload("browsed"), "serve", "orders")
        for _ in range(2):
            orders.write(b"g3000\n")
            read_until(top, "ask_parent")
            read_until(top, ": 0 calls")
        top.send_signal(signal.SIGTERM)
        finish(top, status=128 + signal.SIGTERM)

    @host_only
    def test_sort_filter_and_entries(self):
        report = last_report(tpprof("top", "-e", "syscalls:*", "--sort", "syscall,errno", "-E", 1,
                                    "--weight", "count", "--where", "syscall != getppid",
                                    "--where", "tid > 0",
                                    workload("browsed")).stdout)
        self.assertEqual(re.findall(r"^ +[\d.]+% +(\d+) +(\w+)", report, re.M), [("50", "getuid")])

    @host_only
    def test_the_cpu_is_the_default(self):
        self.assertRegex(last_report(tpprof("top", workload("browsed"), "spin").stdout), r"%.* spin\b")

    @host_only
    @unsanitized
    def test_stacks_beyond_the_limit_are_dropped_and_counted(self):
        report = last_report(tpprof("top", "-e", "syscalls:sys_enter_getppid", "--call-graph", "fp",
                                    workload("bench_loop"), 300_000, 300_000).stdout)
        dropped, kept, lost = (int(re.search(rf"([\d,]+) {what}", report)[1].replace(",", ""))
                               for what in ("events dropped", "samples", "lost"))
        self.assertLess(kept, 250_000)
        self.assertEqual(dropped + kept + lost, 300_000)

    def test_a_misspelt_name_runs_nothing(self):
        for option in ("--sort=sycall", "--weight=tmie", "--where=nonsense > 1"):
            tpprof("top", option, "touch", "ran", status=2)
        self.assertFalse(Path("ran").exists())

    def test_a_missing_command(self):
        self.assertIn("no-such-program", tpprof("top", "no-such-program", status=127).stderr)

    @host_only
    def test_a_closed_output_ends_it_quietly(self):
        top = start(TPPROF, "top", "-d", "10ms", "sleep", "100")
        top.stdout.close()
        top.wait(60)
        self.assertEqual(top.stderr.read(), "")

    @guest_only
    def test_all_cpus_without_a_target(self):
        start("sh", "-c", "while :; do :; done")
        report = last_report(tpprof("top", "--duration", "500ms", "-F", 200, "--sort", "comm",
                                    "--call-graph", "none").stdout)
        self.assertRegex(report, r"(?s)whole machine.*%.* sh\b")


if __name__ == "__main__":
    main()

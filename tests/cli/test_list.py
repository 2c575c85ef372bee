"""tpprof list."""

from harness import TRACEFS, TestCase, host_only, live, main, tpprof


def names(*patterns, **options):
    return tpprof("list", "--raw-dump", *patterns, **options).stdout.split()


class Builtin(TestCase):
    def test_every_software_event_has_a_description(self):
        events = tpprof("list", "--json", "-v", "software").json()
        self.assertIn("page-faults", [event["name"] for event in events])
        self.assertEqual([event for event in events if not event["description"]], [])

    def test_hardware_events_are_shown_on_request_even_if_absent(self):
        self.assertIn("L1-dcache-load-misses", tpprof("list", "cache").stdout)


@live
@host_only
class Tracepoints(TestCase):
    def test_all_of_tracefs_is_there(self):
        present = {f"{path.parent.parent.name}:{path.parent.name}"
                   for path in TRACEFS.glob("events/*/*/id")}
        self.assertEqual(set(names("tracepoint")), present)

    def test_patterns(self):
        self.assertEqual(names("SCHED:sched_process_e[x]?[ct]"),
                         ["sched:sched_process_exec", "sched:sched_process_exit"])
        self.assertEqual(names("getppid"), ["syscalls:getppid", "syscalls:sys_enter_getppid",
                                            "syscalls:sys_exit_getppid"])

    def test_pairs_go_by_their_usual_names(self):
        self.assertIn("syscalls:uname", names("syscall"))

    def test_fields_of_both_halves(self):
        text = tpprof("list", "-v", "syscalls:close_range").stdout
        self.assertRegex(text, r"(?s)max_fd.*\bret\b")

    def test_no_match_names_the_nearest(self):
        self.assertIn("sched:sched_switch", tpprof("list", "sched:shed_switch", status=1).stderr)

    def test_ordinary_user_gets_the_rest_and_the_reason(self):
        result = tpprof("list", user=True)
        self.assertIn("cpu-clock", result.stdout)
        self.assertIn("tracepoints are not listed: no permission", result.stderr)


if __name__ == "__main__":
    main()

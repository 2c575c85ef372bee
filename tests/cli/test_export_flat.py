"""export --format jsonl: a line for each sample or interval."""

import os
import time

from capturing import counted
from harness import TestCase, main, needs_tracefs, tpprof
from perf_data import Recording, save


def export(*arguments, **options):
    return tpprof("export", "--format", "jsonl", *arguments, **options)


class Flat(TestCase):
    @needs_tracefs
    def test_calls(self):
        before = time.time_ns()
        tpprof("record", "-e", "syscalls:getppid,syscalls:clock_nanosleep", *counted("getppid=7", "sleep=20"))
        *calls, sleep = export("--label", "env=prod").json_lines()
        self.assertEqual([call["syscall"] for call in calls], ["getppid"] * 7)
        self.assertEqual((sleep["host"], sleep["comm"], sleep["env"], sleep["ret"]),
                         (os.uname().nodename, "counted", "prod", 0))
        self.assertGreaterEqual(sleep["duration"], 20_000_000)
        self.assertTrue(before < sleep["time"] < time.time_ns())
        self.assertLess(calls[0]["stack"].index("main"), calls[0]["stack"].index("step_getppid"))
        (chosen,) = export("--by", "dso", "--where", "syscall != getppid").json_lines()
        self.assertEqual(set(chosen) ^ set(sleep), {"dso", "env", "syscall", "ret"})

    def test_hostile_name_and_no_time_of_day(self):
        recording = Recording()
        event = recording.event("cycles")
        recording.comm(b'a"\n\\b')
        recording.sample(event, 5)
        save(recording.file())
        result = export()
        (line,) = result.json_lines()
        self.assertEqual((line["comm"], line["period"], "time" in line), ('a"\n\\b', 1000, False))
        self.assertIn("time of day", result.stderr)
        for arguments in (["--label", "time=1"], ["--weight", "count"], ["--by", "nothing"]):
            export(*arguments, status=2)


if __name__ == "__main__":
    main()

"""tpprof doctor, as root, with CAP_PERFMON and as an ordinary user."""

import re
from pathlib import Path

from capturing import PARANOID, without_tracefs
from harness import TPPROF, TestCase, guest_only, host_only, live, main, run, skip_optional, sysctl
from harness import tpprof

PERMISSIONS = ("user mode", "kernel mode", "tracefs", "tracepoints", "whole machine", "other users")


def findings(**options):
    return {finding["topic"]: finding for finding in tpprof("doctor", "--json", **options).json()}


def allowed(found):
    return [topic for topic in PERMISSIONS if found[topic]["verdict"] == "ok"]


@live
class Doctor(TestCase):
    def need_usual_paranoia(self):
        if PARANOID != 2:
            skip_optional("needs kernel.perf_event_paranoid=2")

    def test_root(self):
        found = findings()
        self.assertEqual(allowed(found), list(PERMISSIONS))
        self.assertEqual(found["kernel symbols"]["verdict"], "ok")
        has_strings = "__filename_val" in tpprof("list", "-v", "syscalls:sys_enter_openat").stdout
        self.assertEqual(found["path strings"]["verdict"], "ok" if has_strings else "note")

    @host_only
    def test_ordinary_user_gets_a_fix_for_each_problem(self):
        self.need_usual_paranoia()
        found = findings(user=True, limits={"NOFILE": 64, "MEMLOCK": 65536})
        self.assertEqual(allowed(found), ["user mode"])
        for topic, fix in (("kernel mode", "cap_perfmon"), ("whole machine", "paranoid=0"),
                           ("tracefs", "gid=65534"), ("descriptors", "nofile"),
                           ("locked memory", "memlock"), ("kernel symbols", "cap_syslog")):
            self.assertIn(fix, found[topic]["fix"])
        for finding in found.values():
            self.assertEqual(finding["verdict"] == "problem", bool(finding["fix"]), finding)

    @host_only
    def test_cap_perfmon_does_not_open_tracefs(self):
        self.need_usual_paranoia()
        found = findings(capabilities=["perfmon"])
        self.assertEqual(allowed(found), ["user mode", "kernel mode", "whole machine"])
        self.assertEqual(found["capabilities"]["text"], "CAP_PERFMON")
        self.assertNotIn("setcap", found["tracefs"]["fix"])

    def test_verdict_on_tracepoints_is_what_record_finds(self):
        self.need_usual_paranoia()
        for capabilities, status in ((["dac_read_search"], 1), (["dac_read_search", "perfmon"], 0)):
            self.assertEqual(findings(capabilities=capabilities)["tracepoints"]["verdict"],
                             "problem" if status else "ok")
            tpprof("record", "-e", "raw_syscalls:sys_enter", "true", capabilities=capabilities,
                   status=status)

    @host_only
    def test_it_leaves_tracefs_unmounted(self):
        result = run(*without_tracefs("sh", "-c", '"$0" doctor; cat /proc/mounts', TPPROF))
        self.assertIn("tpprof can mount it for itself", result.stdout)
        self.assertNotRegex(result.stdout, r" tracefs r[ow]")

    @host_only
    def test_text_counts_the_problems(self):
        text = tpprof("doctor", user=True).stdout
        self.assertIn(f"\n{len(re.findall('^problem ', text, re.M))} problem", text)

    @host_only
    def test_intel_pt(self):
        pmu = Path("sysfs/bus/event_source/devices/intel_pt")
        pmu.mkdir(parents=True)
        (pmu / "type").write_text("11\n")
        self.assertEqual(findings(env={"TPPROF_SYSFS": "sysfs"})["AUX"]["verdict"], "ok")

    @guest_only
    def test_fixes_work(self):
        with sysctl("kernel.perf_event_paranoid", 3):
            fix = findings(user=True)["whole machine"]["fix"]
        with sysctl(*re.search(r"sysctl (\S+)=(\S+)", fix).groups()):
            self.assertIn("whole machine", allowed(findings(user=True)))
            tpprof("stat", "-a", "-e", "cs", "true", user=True)


if __name__ == "__main__":
    main()

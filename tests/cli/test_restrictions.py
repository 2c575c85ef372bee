"""A machine that withholds something is told apart from one that lacks it."""

import re
import resource
from pathlib import Path

from capturing import attach, counted, cpu_offline, detach, without_tracefs
from harness import TPPROF, TestCase, guest_only, live, main, run, sysctl, tpprof


class Restrictions(TestCase):
    @guest_only
    def test_root_is_told_of_kptr_restrict(self):
        with sysctl("kernel.kptr_restrict", 2):
            for text in (tpprof("record", "-F", 499, *counted("fault=2000")).stderr,
                         tpprof("report", "--stdio").stderr, tpprof("doctor", status=None).stdout):
                self.assertIn("kernel.kptr_restrict is 2", text)
                self.assertNotIn("cap_syslog", text)

    @guest_only
    def test_one_cpu_with_unlimited_locked_memory_gets_a_full_ring(self):
        with cpu_offline(1), sysctl("kernel.perf_event_paranoid", 1):
            recording = attach("record", "--queue-size", "4M", "-e", "page-faults", "-c", 1000,
                               "--call-graph", "none", user=True,
                               limits={"MEMLOCK": resource.RLIM_INFINITY})
            maps = Path(f"/proc/{recording.pid}/maps").read_text()
            detach(recording)
        sizes = [int(end, 16) - int(start, 16)
                 for start, end in re.findall(r"(\w+)-(\w+) .*\[perf_event\]", maps)]
        self.assertEqual(max(sizes) >> 20, 16)

    @live
    def test_lockdown_is_named_when_tracefs_is_out_of_reach(self):
        """A real lockdown lasts until the next boot, so this only claims one."""
        claim = ('mount -t tmpfs none /sys/kernel && mkdir /sys/kernel/security && '
                 'echo "none integrity [confidentiality]" >/sys/kernel/security/lockdown && '
                 'exec setpriv --bounding-set -sys_admin "$@"')
        result = run(*without_tracefs("sh", "-c", claim, "sh", TPPROF, "trace", "true"), status=1)
        self.assertIn("lockdown=confidentiality", result.stderr)


if __name__ == "__main__":
    main()

"""Runs the ClickHouse recipe of docs/fleet.md as it is written, against a server on loopback."""

import os
import re
import shutil
import socket
from pathlib import Path

from harness import (ROOT, TPPROF, TestCase, main, needs_tracefs, run, start, wait_until, workload)

CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
<path>{home}/data/</path><mark_cache_size>5368709120</mark_cache_size>
<users_config>config.xml</users_config>
<profiles><default/></profiles><quotas><default/></quotas>
<users><default><password/><networks><ip>127.0.0.1</ip></networks>
<profile>default</profile><quota>default</quota></default></users>
</yandex>"""


@needs_tracefs
class Recipe(TestCase):
    def start_server(self):
        """Returns an environment whose clickhouse-client talks to it."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        home = Path.cwd()
        Path("config.xml").write_text(CONFIG.format(port=port, home=home))
        start("/usr/sbin/clickhouse-server", f"--config-file={home}/config.xml")
        client = home / "clickhouse-client"
        client.write_text(f'#!/bin/sh\nexec {shutil.which(client.name)} --host 127.0.0.1 --port {port} "$@"\n')
        client.chmod(0o755)
        wait_until(lambda: not run(client, "--query", "SELECT 1", status=None).returncode, "the server")
        return {"PATH": f"{home}:{TPPROF.parent}:{os.environ['PATH']}"}

    def test_finds_the_slowest_stack_across_hosts(self):
        section = (ROOT / "docs/fleet.md").read_text().split("## Query a fleet")[1].split("\n## ")[0]
        create, load, query = re.findall(r"```sh\n(.*?)```", section, re.S)
        env = self.start_server()
        run("sh", "-ec", create, env=env)
        for host, sleep in (("web1", 100), ("web2", 1500)):
            run("unshare", "--uts", "sh", "-c", f'hostname {host}; exec "$@"', "sh",
                TPPROF, "record", "-e", "syscalls:*", "--switch-output", "500ms", workload("counted"),
                "getppid=100", f"sleep={sleep}", "getppid=11")
            files = list(Path().glob("perf.data.[0-9]*"))
            self.assertGreater(len(files), sleep // 1000)
            run("sh", "-ec", load, env=env)
            self.assertFalse(any(file.exists() for file in files))

        rows = [line.split("\t") for line in run("sh", "-ec", query, env=env).stdout.splitlines()]
        self.assertEqual(rows[0][2:5], ["web2", "2", "clock_nanosleep"])
        self.assertIn(";main;", rows[0][5])
        self.assertEqual(run("sh", "-c", 'clickhouse-client --query "$0"',
                             "SELECT host, count() FROM samples WHERE syscall = 'getppid' AND "
                             "toDateTime(intDiv(time, 1000000000)) BETWEEN now() - 600 AND now() "
                             "GROUP BY host ORDER BY host", env=env).stdout, "web1\t111\nweb2\t111\n")


if __name__ == "__main__":
    main()

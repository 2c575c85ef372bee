"""Completion, by pressing Tab in real shells."""

import os
import re
import shutil
from pathlib import Path

from harness import (ROOT, TPPROF, Terminal, TestCase, main, needs, needs_tracefs, start, tpprof)


def offered(*words):
    return [line.split("\t")[0] for line in tpprof("complete", "--", *words).stdout.splitlines()]


class Candidates(TestCase):
    def test_are_the_commands_and_options_of_help(self):
        commands = re.findall(r"^  (\w[\w-]*)  ", tpprof("--help").stdout, re.M)
        self.assertEqual(offered(""), commands)
        for command in commands:
            with self.subTest(command):
                names = re.findall(r"^  (?:-\w, |    )--(?:\[no-\])?([\w-]+)",
                                   tpprof(command, "--help").stdout, re.M)
                self.assertLessEqual({"--" + name for name in names}, set(offered(command, "--")))

    def test_options_end_at_the_program(self):
        self.assertEqual(offered("record", "-o", "x", ""), [":programs"])
        self.assertEqual(offered("record", "ls", "--"), [":files"])

    def test_process_ids(self):
        pid = str(start("sleep", 1000).pid)
        self.assertIn(pid, offered("record", "-p", pid[:-1]))


class InShell:
    """What each shell must do. A case is what is typed before Tab, then the last word after it."""

    def check(self, *cases):
        Path("recording one.data").touch()
        Path("symbols").mkdir()
        path = f"{TPPROF.parent}:{os.environ['PATH']}"
        terminal = Terminal(*self.prepare(), env={"PATH": path, "HOME": self.dir, "XDG_CONFIG_HOME": self.dir,
                                                  "XDG_DATA_HOME": self.dir})
        terminal.wait_for("ready>")
        for number, (typed, wanted) in enumerate(cases):
            terminal.type(f"tpprof {typed}\t")
            # Instead of running the line, show its last word.
            terminal.type(f"\x01sh -c 'for w; do :; done; echo \"{number}=[$w]\"' \r")
            shown = re.compile(rf"^{number}=\[(.*)\]\nready>", re.M)
            self.assertEqual(shown.search(terminal.wait_for(shown))[1].rstrip("/"), wanted, typed)

    def test_words(self):
        self.check(("rec", "record"),
                   ("help doc", "doctor"),
                   ("record --call-g", "--call-graph"),
                   ("record --call-graph dw", "dwarf"),
                   ("record --call-graph=dw", "--call-graph=dwarf"),
                   ("report --sort comm,srcl", "comm,srcline"),
                   ("stat -e task-c", "task-clock"),
                   ("trace -e read,%netw", "read,%network"))

    def test_files_and_programs(self):
        self.check(("report -i reco", "recording one.data"),
                   ("report --input=reco", "--input=recording one.data"),
                   ("report --symfs sym", "symbols"),
                   ("record -- tppro", "tpprof"),
                   ("record cat reco", "recording one.data"))

    @needs_tracefs
    def test_tracepoints(self):
        self.check(("record -e raw_sysc\tsys_ent", "raw_syscalls:sys_enter"),
                   ("record --event=sched:sched_swit", "--event=sched:sched_switch"),
                   ("stat -e cpu-clock,sched:sched_swit", "cpu-clock,sched:sched_switch"),
                   ("stat -e 'sched:sched_swit", "sched:sched_switch"),
                   ("stat -e syscalls:getppi", "syscalls:getppid"))


@needs("bash")
class Bash(InShell, TestCase):
    def prepare(self):
        Path("rc").write_text(f"PS1='ready> '; . '{ROOT}/completion/tpprof.bash'\n")
        return "bash", "--rcfile", "rc", "-i"


@needs("zsh")
class Zsh(InShell, TestCase):
    def prepare(self):
        shutil.copyfile(ROOT / "completion/tpprof.zsh", "_tpprof")
        Path(".zshrc").write_text("PS1='ready> '; fpath=(~ $fpath); bindkey -e\n"
                                  "autoload -U compinit; compinit -u -D\n")
        return "zsh", "--no-globalrcs", "-i"


@needs("fish")
class Fish(InShell, TestCase):
    def prepare(self):
        # Without this directory, fish starts to parse every manual page in the background.
        Path("fish/generated_completions").mkdir(parents=True)
        return ("fish", "--init-command", f"source '{ROOT}/completion/tpprof.fish'; set fish_greeting; "
                "function fish_prompt; echo 'ready> '; end")


if __name__ == "__main__":
    main()

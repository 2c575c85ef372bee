"""make install, uninstall, dist and deb, and what make does about missing packages."""

import os
import re
import shutil
import tarfile
from pathlib import Path

from harness import (ROOT, Terminal, TestCase, main, needs, needs_tracefs, run, skip_optional,
                     tpprof, unsanitized)

PACKAGES = ROOT / "scripts/packages"


def make(*arguments, **options):
    """Never rebuilds: other tests are running the program."""
    keep = "--old-file=build/tpprof"
    return run("make", "-C", ROOT, keep, f"MAKE=make {keep}", *arguments, **options)


def files_under(directory):
    return sorted(str(path.relative_to(directory)) for path in Path(directory).rglob("*")
                  if not path.is_dir())


def require_checkout():
    if not (ROOT / ".git").exists():
        skip_optional("needs a git checkout")


@unsanitized
@needs("make")
class Installation(TestCase):
    def check_main_job(self, program):
        run(program, "record", "-e", "syscalls:openat", "--", "cat", "/dev/null")
        self.assertRegex(run(program, "report", "--folded").stdout, r"(?m)^cat;.*open.* \d+$")

    def test_install_and_uninstall(self):
        stage = self.dir / "a stage"
        (stage / "opt/x/bin").mkdir(parents=True)
        (stage / "opt/x/bin/other").touch()
        make("install", f"DESTDIR={stage}", "PREFIX=/opt/x", umask=0o077)
        installed = files_under(stage / "opt/x")
        self.assertEqual(len(installed), len(files_under(stage)))
        for name in ("share/bash-completion/completions/tpprof", "share/zsh/site-functions/_tpprof",
                     "share/fish/vendor_completions.d/tpprof.fish", "share/doc/tpprof/LICENSE",
                     *(f"share/man/man1/{page}" for page in os.listdir(ROOT / "man"))):
            self.assertEqual((stage / "opt/x" / name).stat().st_mode & 0o777, 0o644, name)
        self.assertEqual(run(stage / "opt/x/bin/tpprof", "--version").stdout,
                         tpprof("--version").stdout)
        make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
        self.assertEqual(files_under(stage), ["opt/x/bin/other"])

    @needs_tracefs
    @needs("dpkg-deb", "dpkg-shlibdeps")
    def test_deb(self):
        make("deb", f"DISTDIR={self.dir}")
        package, = self.dir.iterdir()
        depends = run("dpkg-deb", "--field", package, "Depends").stdout
        self.assertIn("libdw1", depends)
        self.assertNotRegex(depends, "libipt|libdebuginfod")
        run("dpkg-deb", "--extract", package, "root")
        self.assertIn("usr/share/man/man1/tpprof.1.gz", files_under("root"))
        self.check_main_job(self.dir / "root/usr/bin/tpprof")

    @needs("git")
    def test_dist(self):
        require_checkout()
        make("dist", f"DISTDIR={self.dir}")
        name = "-".join(tpprof("--version").stdout.split())
        with tarfile.open(f"{name}.tar.gz") as archive:
            self.assertCountEqual(
                [member.name for member in archive if not member.isdir()],
                [f"{name}/{path}" for path in run("git", "-C", ROOT, "ls-tree", "-r", "-z",
                                                  "--name-only", "HEAD").stdout.split("\0") if path])

    @needs_tracefs
    @needs("git", "clang")
    def test_clone_built_with_other_flags(self):
        require_checkout()
        run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), "clone")
        commands = run("make", "-C", "clone", "-j2", "install", "V=1", f"PREFIX={self.dir}/prefix",
                       "CC=clang", "CFLAGS=-O0 -DMARK", "LDFLAGS=-Wl,-z,now", "WERROR=1",
                       timeout=600).stdout
        compilations = [line for line in commands.split("\n") if " -c " in line and ".bpf.c" not in line]
        self.assertTrue(compilations)
        self.assertEqual([line for line in compilations if not re.search("clang .*-DMARK", line)], [])
        self.assertRegex(commands, "clang .*-Wl,-z,now.* -o build/tpprof")
        shutil.rmtree("clone")
        self.check_main_job(self.dir / "prefix/bin/tpprof")


@needs_tracefs
@unsanitized
class Demo(TestCase):
    """What "make demo" runs once it has built tpprof, in a copy that any user can write to."""

    def demo(self, build_mode=0o777, **options):
        for name in ("build/tpprof", "scripts/demo", "tests/data/version1.data"):
            Path(name).parent.mkdir(parents=True)
            shutil.copy(ROOT / name, name)
        os.chmod("build", build_mode)
        return run("scripts/demo", **options)

    def test_as_root(self):
        self.assertRegex(self.demo().stdout, r"(?s)python3 took .* sleep +sleep .*clock_nanosleep.*# wall: .*<module>")

    def test_without_privileges(self):
        result = self.demo(user=True)
        # Debian's kernel lets an ordinary user record nothing at all.
        can_sample = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2
        self.assertRegex(result.stdout, "(?s)python3 took .*sudo make demo.*# wall: " if can_sample else "getppid")

    def test_when_nothing_can_be_recorded(self):
        self.assertRegex(self.demo(0o755, user=True).stdout, r"(?s)comes with tpprof.*\n getppid +3,?000 ")


@unsanitized
@needs("make", "pkg-config")
class MissingPackages(TestCase):
    """On a machine where libzstd seems to be missing until a pretended apt-get has installed it."""

    def setUp(self):
        real = shutil.which("pkg-config")
        self.pretend("pkg-config", f'[ "$2" != libzstd ] || [ -e {self.dir}/installed ] && exec {real} "$@"')
        self.pretend("apt-cache", "echo '  Candidate: 1'")
        self.pretend("sudo", '[ "$1" != -n ] || shift; exec "$@"')
        self.pretend("apt-get", f"""cd {self.dir}
            [ "$1" = --simulate ] || echo "$*" >>log
            [ "$1" != update ] || exec touch lists
            [ -e lists ] && [ ! -e broken ] || exit 100
            [ "$1" = --simulate ] || touch installed""")
        self.env = {"PATH": f"{self.dir}:{os.environ['PATH']}"}
        Path("log").touch()

    def pretend(self, name, script):
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)

    def log(self):
        return Path("log").read_text().splitlines()

    def test_plain_make_names_them_and_installs_nothing(self):
        result = run("make", "-C", ROOT, f"BUILD={self.dir}/build", env=self.env, status=2)
        self.assertIn("apt-get install -y --no-install-recommends libzstd-dev\n", result.stderr)
        self.assertEqual((self.log(), files_under("build")), ([], []))

    def test_lists_are_updated_only_when_needed(self):
        install = "install -y --no-install-recommends libzstd-dev"
        run(PACKAGES, "install", "build", env=self.env)
        self.assertEqual(self.log(), ["update", install])
        self.assertEqual(run(PACKAGES, "install", "build", env=self.env).stderr, "")
        Path("installed").unlink()
        run(PACKAGES, "install", "build", env=self.env)
        self.assertEqual(self.log(), ["update", install, install])

    def test_failure_is_reported(self):
        Path("broken").touch()
        result = run(PACKAGES, "install", "build", env=self.env, status=1)
        self.assertIn("Still missing: libzstd-dev", result.stderr)

    def test_terminal_is_asked_first(self):
        for answer, status in (("n", 1), ("y", 0)):
            terminal = Terminal(PACKAGES, "install", "build", env=self.env)
            self.assertIn("libzstd-dev", terminal.wait_for("[Y/n]"))
            self.assertEqual(self.log(), [])
            terminal.press(answer, "Enter")
            self.assertEqual(terminal.wait_for_exit(), status)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Runs the cmocka programs and the Python tests, which make has already built.

A filter names files ("stat", "unit/", "cli/stat") and after a colon some of their tests
("stat:interval"). A test counts as skipped only if it ran on no kernel. With CI=true, a
Python test that is skipped fails, unless its reason begins with "optional".
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import harness
import user_names
from guest import kernels, qemu
from harness import BUILD, OPTIONAL, ROOT

FILE_TIMEOUT = 900
SLOWEST_SHOWN = 5
GUEST_REBOOTS = 2  # its kernel locks up now and then under emulation; a fault of ours would recur
GUEST_PATIENCE = 300  # seconds without a sign of life; a boot on a busy host can take half of it
CMOCKA_TEST = re.compile(
    r"^\[ RUN      \] (\S+)\n(.*?)(?:\[ +(OK|FAILED|SKIPPED) +\] \1$|(?=^\[ RUN  )|\Z)", re.M | re.S)


@dataclass
class TestFile:
    path: Path
    parts: list = field(default_factory=list)  # of test names; none selects them all

    @property
    def name(self):
        return f"{self.path.parent.name}/{self.path.stem.removeprefix('test_')}"


@dataclass
class Outcome:
    file: str
    test: str
    status: str  # passed, failed or skipped; or rebooted, which is shown but not counted
    detail: str = ""
    seconds: float = 0
    guest: str = ""  # the name of its kernel
    upsets: list = field(default_factory=list)  # of earlier tries: see harness.unless_stalled()
    user_names: dict = field(default_factory=dict)  # from a guest, for the host to check

    def __str__(self):
        return f"{self.file}:{self.test}" + (f" ({self.guest})" if self.guest else "")


def select(filters):
    patterns = ("cli/test_*.py", "tui/test_*.py", "guest/test_*.py", "unit/test_*.c")
    files = [TestFile(path) for pattern in patterns for path in sorted(ROOT.glob("tests/" + pattern))]
    chosen = {}
    for text in filters:
        wanted, _, part = text.partition(":")
        wanted = re.sub(r"^tests/|\btest_|\.(py|c)$", "", wanted)
        exact = [file for file in files if wanted in (file.name, file.name.split("/")[1])]
        matches = exact or [file for file in files if wanted in file.name]
        if not matches:
            sys.exit(f"no test file matches '{wanted}'; they are: "
                     + " ".join(file.name for file in files))
        for file in matches:
            chosen.setdefault(file.name, file).parts.append(part)
    return list(chosen.values()) if filters else files


def execute(argv, merge):
    """Returns the exit status and the output. Files, unlike pipes, do not wait for strays."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=stdout,
                                   stderr=stdout if merge else stderr)
        try:
            process.wait(FILE_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            (stdout if merge else stderr).write(b"\nstill ran after %d s" % FILE_TIMEOUT)
        stdout.seek(0)
        stderr.seek(0)
        return process.returncode, *(f.read().decode(errors="replace") for f in (stdout, stderr))


def run_unit(file):
    program = BUILD / "tests" / file.path.stem
    if not program.exists():
        return [Outcome(file.name, "build", "failed", f"run 'make {program.relative_to(ROOT)}'")]
    status, output, _ = execute([program], merge=True)
    verdicts = {"OK": "passed", "SKIPPED": "skipped"}
    outcomes = [Outcome(file.name, test, verdicts.get(verdict, "failed"), detail.strip())
                for test, detail, verdict in CMOCKA_TEST.findall(output)]
    if not outcomes or (status and all(outcome.status != "failed" for outcome in outcomes)):
        outcomes.append(Outcome(file.name, "exit", "failed", f"status {status}\n{output[-6000:]}"))
    return [outcome for outcome in outcomes if outcome.status == "failed"
            or any(part in outcome.test for part in file.parts or [""])]


def run_python(file):
    worker = [sys.executable, ROOT / "tests/worker.py", file.path, *file.parts]
    status, output, noise = execute(worker, merge=False)
    outcomes = [Outcome(file.name, **json.loads(line)) for line in output.splitlines()]
    if status:
        outcomes.append(Outcome(file.name, "exit", "failed", f"status {status}\n{noise[-6000:]}"))
    return outcomes


def tally(outcomes):
    return ", ".join(f"{sum(outcome.status == status for outcome in outcomes)} {status}"
                     for status in ("passed", "failed", "skipped"))


def show_progress(name, outcomes, seconds):
    if outcomes:
        verdict = "FAIL" if any(outcome.status == "failed" for outcome in outcomes) else "ok"
        print(f"{verdict:4} {name:32} {seconds:6.1f} s  {tally(outcomes)}\n", end="", flush=True)


def run_here(file):
    started = time.monotonic()
    outcomes = run_unit(file) if file.path.suffix == ".c" else run_python(file)
    show_progress(file.name, outcomes, time.monotonic() - started)
    return outcomes


def check_user_names(outcome):
    if not outcome.user_names or outcome.status != "passed":
        return
    if not user_names.is_available():
        outcome.status, outcome.detail = "skipped", f"needs {user_names.SYMBOLIZER}"
    elif problems := user_names.disagreements(outcome.user_names,
                                              lambda path: qemu.host_path(outcome.guest, path),
                                              debug_directory="/nonexistent"):
        outcome.status, outcome.detail = "failed", "\n".join(problems)


def kernel_series():
    return re.match(r"\d+\.\d+", os.uname().release)[0]


def run_in_guest(files, kernel, covered, reboots=GUEST_REBOOTS):
    """Boots the guest, where serve_host() runs the files. If its kernel is of the series that the
    host has covered, it runs only the tests that the host cannot."""
    filters = [f"{file.name}:{part}" for file in files for part in file.parts or [""]]
    outcomes, done = [], set()

    def add_boot(status, detail):
        outcomes.append(Outcome("guest", f"boot of {kernel}", status, detail))

    try:
        for line in qemu.run(["python3", "tests/run.py", f"--serve-host={covered}", *filters],
                             kernel, GUEST_PATIENCE):
            name, seconds, results = json.loads(line)
            results = [Outcome(**{**result, "guest": kernel}) for result in results]
            for outcome in results:
                check_user_names(outcome)
            show_progress(f"{name} ({kernel})", results, seconds)
            outcomes += results
            done.add(name)
    except qemu.Unreachable as reason:
        add_boot("skipped", OPTIONAL + str(reason))
    except qemu.Unavailable as reason:
        add_boot("skipped", str(reason))
    except qemu.Failed as reason:
        left = [file for file in files if file.name not in done]
        if isinstance(reason, qemu.Panicked) and reboots and left:
            print(f"{reason}\nbooting {kernel} again, from {left[0].name}\n", end="", flush=True)
            add_boot("rebooted", f"{kernel} in {left[0].name}: {str(reason).splitlines()[0]}")
            return outcomes + run_in_guest(left, kernel, covered, reboots - 1)
        add_boot("failed", str(reason))
    return outcomes


def serve_host(files, covered):
    """One at a time, since these tests change the whole machine.

    An empty line now and then tells the host that the kernel still runs. So a test that hangs meets
    its own timeout and fails, and is never taken for a lockup that a reboot would excuse."""
    if covered == kernel_series():
        os.environ["ONLY_GUEST_TESTS"] = "1"
        files = [file for file in files if "guest_only" in file.path.read_text()]
    with ThreadPoolExecutor(1) as pool:
        for file in files:
            started, job = time.monotonic(), pool.submit(run_python, file)
            while not wait([job], GUEST_PATIENCE / 6).done:
                print(flush=True)
            results = [vars(outcome) for outcome in job.result()]
            print(json.dumps([file.name, time.monotonic() - started, results]), flush=True)


def settle_skips(outcomes, guest_was_asked):
    """Drops the skips of what ran on another kernel, and in CI turns most others to failures."""
    seen = {(outcome.file, outcome.test) for outcome in outcomes if outcome.status != "skipped"}
    settled = []
    for outcome in sorted(outcomes, key=lambda outcome: outcome.guest):
        if outcome.status == "skipped":
            on_host = any(other.file == outcome.file and not other.guest for other in outcomes)
            class_skipped_in_guest = outcome.guest and on_host and "setUp" in outcome.test
            if (outcome.file, outcome.test) in seen or class_skipped_in_guest:
                continue
            seen.add((outcome.file, outcome.test))
            excused = (outcome.detail.startswith(OPTIONAL) or outcome.file.startswith("unit/")
                       or (outcome.detail == harness.GUEST_ONLY and not guest_was_asked))
            if os.environ.get("CI") == "true" and not excused:
                outcome.status, outcome.detail = "failed", f"skipped in CI: {outcome.detail}"
        settled.append(outcome)
    return settled


def summarize(outcomes, unsettled):
    failures = "".join(f"\nFAILED {outcome}\n{outcome.detail.rstrip()}\n"
                       for outcome in outcomes if outcome.status == "failed")
    print(failures)
    if os.environ.get("CI") == "true" and BUILD.is_dir():
        (BUILD / "failures.txt").write_text(failures, errors="replace")
    reasons = {}
    for outcome in outcomes:
        if outcome.status == "skipped":
            reasons.setdefault(outcome.detail or "no reason given", []).append(outcome)
    for reason, skipped in reasons.items():
        others = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        print(f"skipped {skipped[0]}{others}: {reason}")
    for outcome in sorted(outcomes, key=lambda outcome: -outcome.seconds)[:SLOWEST_SHOWN]:
        if outcome.seconds >= 1:
            print(f"slow    {outcome}: {outcome.seconds:.1f} s")
    for outcome in outcomes:
        for upset in outcome.upsets:
            print(f"retried {outcome}: {upset}")
        if outcome.status == "rebooted":
            print(f"rebooted {outcome.detail}")
    for kernel in sorted({outcome.guest for outcome in unsettled} - {""}):
        print(f"on {kernel}: {tally([item for item in unsettled if item.guest == kernel])}")
    print(tally(outcomes))


def kernel_names(text):
    names = list(kernels.KERNELS) if text == "all" else text.replace(",", " ").split()
    if not names or not set(names) <= set(kernels.KERNELS):
        raise argparse.ArgumentTypeError(f"the kernels are {', '.join(kernels.KERNELS)}, or all")
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="FILTER")
    parser.add_argument("-j", "--jobs", type=int, default=2, help="files to run at a time")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--guest", action="store_true", help="run the live tests in QEMU instead")
    where.add_argument("--both", action="store_true", help="run here and in QEMU")
    where.add_argument("--serve-host", help=argparse.SUPPRESS)
    parser.add_argument("--kernels", type=kernel_names, default=kernels.DEFAULT, metavar="NAMES",
                        help=f"what QEMU boots: all, or some of {', '.join(kernels.KERNELS)}")
    arguments = parser.parse_args()
    files = select(arguments.filters)
    if arguments.serve_host is not None:
        return serve_host(files, arguments.serve_host)

    live_files = [file for file in files if file.path.suffix == ".py"
                  and re.search(r"\b(live|needs_root|guest_only)\b", file.path.read_text())]
    use_guest = (arguments.guest or arguments.both) and live_files
    pool = ThreadPoolExecutor(max(arguments.jobs, 1))
    covered = kernel_series() if arguments.both and harness.CAN_TRACE else ""
    jobs = [pool.submit(run_in_guest, live_files, kernel, covered)
            for kernel in arguments.kernels if use_guest]
    jobs += [] if arguments.guest else [pool.submit(run_here, file) for file in files]
    try:
        unsettled = [outcome for job in jobs for outcome in job.result()]
    except KeyboardInterrupt:
        pool.shutdown(cancel_futures=True)
        return 128 + signal.SIGINT
    outcomes = settle_skips(unsettled, use_guest)
    summarize(outcomes, unsettled)
    return 1 if not outcomes or any(outcome.status == "failed" for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())

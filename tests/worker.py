"""Runs one file of Python tests, printing a line of JSON for each outcome.

usage: worker.py FILE [PART_OF_A_TEST_NAME...]
"""

import importlib.util
import json
import os
import re
import sys
import time
import unittest
from pathlib import Path

TRIES = 3


class Reporter(unittest.TestResult):
    def __init__(self, channel):
        super().__init__()
        self.channel = channel
        self.started = time.monotonic()
        self.seen = {"failures": 0, "errors": 0, "skipped": 0}
        self.current = None
        self.to_try_again = []
        self.upsets = {}  # by test, what harness.unless_stalled() caught in each earlier try

    def fresh(self, kind):
        items = getattr(self, kind)[self.seen[kind]:]
        self.seen[kind] += len(items)
        return items

    def grants_another_try(self, name, problems):
        found = [re.search(r"^harness\.Disturbed: (.*)\n*\Z", text, re.M) for _, text in problems]
        earlier = self.upsets.setdefault(name, [])
        if not (self.current and found and all(found)) or len(earlier) + 1 == TRIES:
            return False
        earlier.append(found[0][1])
        self.to_try_again.append(type(self.current)(name.rsplit(".", 1)[1]))
        return True

    def report(self, name):
        """One outcome a test, however many subtests and tries it has."""
        problems = self.fresh("failures") + self.fresh("errors")
        skips = self.fresh("skipped")
        if self.grants_another_try(name, problems):
            return
        status = "failed" if problems else "skipped" if skips else "passed"
        detail = "\n".join(f"{test}\n{text}" for test, text in problems)
        outcome = {"test": name, "status": status, "seconds": time.monotonic() - self.started,
                   "detail": detail or (skips[0][1] if skips else ""), "upsets": self.upsets[name],
                   "user_names": getattr(self.current, "user_names", {})}
        print(json.dumps(outcome), file=self.channel, flush=True)

    def startTest(self, test):
        self.current, self.started = test, time.monotonic()

    def stopTest(self, test):
        self.report(test.id().split(".", 1)[1])
        self.current = None

    # Trouble in setUpClass arrives outside any test.
    def addError(self, test, err):
        super().addError(test, err)
        if not self.current:
            self.report(str(test))

    def addSkip(self, test, reason):
        super().addSkip(test, reason)
        if not self.current:
            self.report(str(test))


class Suite(unittest.TestSuite):
    """Takes its tests one at a time, so that another try finds its class still set up."""

    _cleanup = False

    def __init__(self, tests):
        super().__init__()
        self.tests = tests

    def __iter__(self):
        return self.tests


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def runs_in_guest(test):
    method = getattr(test, test.id().rsplit(".", 1)[1])
    mark = "runs_only_in_guest" if os.environ.get("ONLY_GUEST_TESTS") else "runs_in_guest"
    return getattr(test, mark, False) or getattr(method, mark, False)


def main():
    path, parts = Path(sys.argv[1]).resolve(), sys.argv[2:] or [""]
    # Whatever the tests print goes to standard error.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import harness
    sys.path.insert(1, str(path.parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    tests = [test for test in flatten(unittest.defaultTestLoader.loadTestsFromModule(module))
             if any(part in test.id() for part in parts)
             and (not harness.IN_GUEST or runs_in_guest(test))]
    reporter = Reporter(channel)

    def each_try():
        for test in tests:
            yield test
            while reporter.to_try_again:
                yield reporter.to_try_again.pop()

    Suite(each_try()).run(reporter)


if __name__ == "__main__":
    main()

"""Runs one file of Python tests, printing a line of JSON for each outcome.

usage: worker.py FILE [PART_OF_A_TEST_NAME...]
"""

import importlib.util
import json
import os
import sys
import time
import unittest
from pathlib import Path


class Reporter(unittest.TestResult):
    def __init__(self, channel):
        super().__init__()
        self.channel = channel
        self.started = time.monotonic()
        self.seen = {"failures": 0, "errors": 0, "skipped": 0}
        self.current = None

    def fresh(self, kind):
        items = getattr(self, kind)[self.seen[kind]:]
        self.seen[kind] += len(items)
        return items

    def report(self, name):
        """One outcome a test, however many subtests it has."""
        problems = self.fresh("failures") + self.fresh("errors")
        skips = self.fresh("skipped")
        status = "failed" if problems else "skipped" if skips else "passed"
        detail = "\n".join(f"{test}\n{text}" for test, text in problems)
        outcome = {"test": name, "status": status, "seconds": time.monotonic() - self.started,
                   "detail": detail or (skips[0][1] if skips else "")}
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


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def runs_in_guest(test):
    method = getattr(test, test.id().rsplit(".", 1)[1])
    return getattr(test, "runs_in_guest", False) or getattr(method, "runs_in_guest", False)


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
    unittest.TestSuite(tests).run(Reporter(channel))


if __name__ == "__main__":
    main()

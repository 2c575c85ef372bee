"""What someone hears who types a command or an option of perf that tpprof lacks."""

import re

from harness import TestCase, main, needs_perf, run, skip_optional, tpprof


class Habits(TestCase):
    def test_advice(self):
        for arguments, advice in ((["record", "-z", "true"], "a perf option.*\n.*--no-compress"),
                                  (["script", "--header"], "a perf option.*\n.*report --header"),
                                  (["trace", "-f", "true"], "an strace option.*\n.*always followed"),
                                  (["annotate"], "a perf command.*\n.*'a'")):
            self.assertRegex(tpprof(*arguments, status=2).stderr, advice)

    @needs_perf
    def test_every_option_of_perf_is_taken_or_explained(self):
        if not run("perf", "--version").stdout.startswith("perf version 6.1."):
            skip_optional("the options are those of perf 6.1")
        for command in ("stat", "record", "report", "script", "trace", "top", "diff", "list"):
            usage = run("perf", command, "-h", status=None)
            rows = re.findall(r"^    (?:(-\w)(?:, )?|    )(--\w[\w-]*)?", usage.stderr + usage.stdout, re.M)
            options = {option for row in rows for option in row if option}
            # The mistake after it ends tpprof before it does anything.
            unexplained = [option for option in sorted(options) if re.search(
                f"has no option {option}\n|{option} is ambiguous",
                tpprof(command, option, "--mistake", "--mistake", status=(0, 2)).stderr)]
            with self.subTest(command):
                self.assertTrue(options)
                self.assertEqual(unexplained, [])


if __name__ == "__main__":
    main()

"""Holds the manual pages and --help to each other."""

import re

from harness import ROOT, TestCase, main, tpprof

COMMANDS = [name for name in re.findall(r"^  (\w[\w-]*)  ", tpprof("--help").stdout, re.M)
            if name != "help"]


def options_in_help(command):
    options = set()
    for letter, negatable, name in re.findall(r"^  (?:(-\w)(?:, )?|    )(?:--(\[no-\])?([\w-]+))?",
                                              tpprof(command, "--help").stdout, re.M):
        options |= {letter, name and "--" + name, negatable and "--no-" + name}
    return options - {""}


def options_in(lines):
    """mdoc writes -x as "Fl x" and --name as "Fl -name"."""
    return {"-" + word for word in re.findall(r"\bFl (-?\w[\w-]*)", "\n".join(lines))}


def page(command):
    return (ROOT / f"man/tpprof-{command}.1").read_text()


def entries(text):
    """The heads of list items, but not the rows of tables."""
    return re.findall(r"^\.It Xo\n.*?^\.Xc|^\.It (?![^\n]* Ta )[^\n]*", text, re.M | re.S)


class Manual(TestCase):
    def test_each_command_has_a_page_that_the_main_one_names(self):
        pages = [path.stem.removeprefix("tpprof-") for path in ROOT.glob("man/tpprof-*.1")]
        self.assertCountEqual(pages, COMMANDS)
        self.assertEqual(re.findall(r"^\.It Cm ([\w-]+)\n.*\n\.Xr tpprof-\1 1",
                                    (ROOT / "man/tpprof.1").read_text(), re.M), COMMANDS)

    def test_pages_describe_exactly_the_options_of_help(self):
        for command in COMMANDS:
            with self.subTest(command):
                self.assertEqual(options_in(entries(page(command))) - {"-h", "--help"},
                                 options_in_help(command))

    def test_examples_use_only_options_that_exist(self):
        for command in COMMANDS:
            with self.subTest(command):
                examples = page(command).partition(".Sh EXAMPLES")[2].replace("\\-", "-")
                self.assertIn(f"tpprof {command}", examples)
                for name, rest in re.findall(r"\btpprof ([a-z][a-z-]*)((?: (?!-- |\|)\S+)*)", examples):
                    self.assertLessEqual(set(re.findall(r" (--\w[\w-]*)", rest)), options_in_help(name))

    def test_references_lead_somewhere(self):
        for path in ROOT.glob("man/*.1"):
            for name in re.findall(r"\bXr (tpprof\S*) 1", path.read_text()):
                self.assertTrue((ROOT / f"man/{name}.1").exists(), f"{path.name} names {name}")


if __name__ == "__main__":
    main()

"""Other tools' recordings, from CORPUS=DIR.

TRUTH.tsv there has perf's count and period sum for each event, and WALKER.tsv those of the SAMPLE
records of each attr, which also covers the files that perf cannot read.
"""

import csv
from collections import Counter

from harness import CORPUS, TestCase, main, needs_corpus, needs_perf, tpprof, unsanitized
from perf_data import perf_counts, report


def table(name, file):
    with open(CORPUS / name, newline="") as text:
        return [row for row in csv.DictReader(text, delimiter="\t") if row["file"] == file.name]


def walked(file):
    return {int(row["attr_index"]): (int(row["sample_records"]), int(row["period_sum"]))
            for row in table("WALKER.tsv", file)}


def shown_by_perf(file):
    return {row["event"]: (int(row["samples"]), int(row["period_sum"]))
            for row in table("TRUTH.tsv", file)}


@needs_corpus
class Corpus(TestCase):
    def each_file(self, check):
        files = sorted(CORPUS.glob("*.data"))
        self.assertTrue(files)
        for file in files:
            with self.subTest(file.name):
                check(file)

    def check_report(self, file):
        answer = report(file)
        self.assertEqual({index: (event["samples"], event["period"])
                          for index, event in enumerate(answer["events"]) if event["samples"]},
                         walked(file))
        self.assertTrue(answer["quality"]["complete"])
        self.assertEqual(answer["quality"]["malformed_records"], 0)
        self.assertEqual(report("-", input=file.read_bytes())["events"], answer["events"])

    def test_report(self):
        self.each_file(self.check_report)

    def check_script(self, file):
        samples, periods = Counter(), Counter()
        for sample in tpprof("script", "--json", "-G", "-i", file).json_lines():
            samples[sample["event"]] += 1
            periods[sample["event"]] += sample["period"]
        found = {name: (samples[name], periods[name]) for name in samples}
        if shown_by_perf(file):
            self.assertEqual(found, shown_by_perf(file))
        else:
            self.assertCountEqual(found.values(), walked(file).values())

    def test_script(self):
        self.each_file(self.check_script)

    def check_copy(self, file):
        tpprof("export", "--format", "perf", "-i", file, "-o", "copy")
        self.assertEqual(report("copy")["events"], report(file)["events"])
        expected = shown_by_perf(file) or walked(file)
        self.assertCountEqual(perf_counts("copy", foreign=True).values(),
                              [count for count, _ in expected.values()])

    @unsanitized
    @needs_perf
    def test_perf_reads_a_copy(self):
        self.each_file(self.check_copy)


if __name__ == "__main__":
    main()

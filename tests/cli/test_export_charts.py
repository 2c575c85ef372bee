"""The page's timeline and heat maps, used in Chromium, and wake-ups in trace-event files."""

import json
from collections import Counter

from browser import Browser
from harness import TestCase, main, needs, needs_tracefs, tpprof, unsanitized, workload
from scenes import HOSTILE, recording

RUN, THREAD_WAIT = 0, 2


def roles():
    return recording(options=("--wall",), program=workload("thread_roles"))


@needs_tracefs
class Flows(TestCase):
    def test_an_arrow_leads_from_the_waker_into_each_wait(self):
        events = json.loads(tpprof("export", "-i", roles(), "--format", "trace-event").stdout)
        events = events["traceEvents"]
        names = {event["tid"]: event["args"]["name"] for event in events
                 if event["name"] == "thread_name"}
        starts, ends = ({event["id"]: event for event in events if event["ph"] == phase}
                        for phase in "sf")
        self.assertEqual(starts.keys(), ends.keys())
        arrows = Counter((names[starts[id]["tid"]], names[ends[id]["tid"]]) for id in starts)
        waits = [event for event in events if event.get("args", {}).get("waker") == "producer"]
        for name in ("consumer", "locked"):
            self.assertGreater(arrows["producer", name], 0)
            self.assertEqual(arrows["producer", name],
                             sum(names[wait["tid"]] == name for wait in waits))
        self.assertEqual(len({event["pid"] for event in events}), 1)
        for id, start in starts.items():
            self.assertLessEqual(start["ts"], ends[id]["ts"])
            for edge in (start, ends[id]):
                self.assertTrue(any(event["ph"] == "X" and event["tid"] == edge["tid"]
                                    and event["ts"] <= edge["ts"] <= event["ts"] + event["dur"]
                                    for event in events), f"no slice holds {edge}")


@needs_tracefs
@unsanitized
@needs("chromium")
class Page(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()

    def tearDown(self):
        self.assertEqual(self.browser.complaints, [])

    def show(self, source, *options):
        tpprof("export", "-i", source, "-o", "a.html", *options)
        self.browser.open("a.html")

    def mouse(self, action, place, **more):
        self.browser.call("Input.dispatchMouseEvent", type=action, **place, **more)

    def place_of_wait(self, name):
        """The middle of that thread's longest wait for another."""
        return self.browser.evaluate(f"""{{
            const [chart] = timelines, row = chart.lanes.findIndex(lane => lane.name === "{name}");
            const [wait] = chart.lanes[row].stretches.filter(({{ doing }}) => doing === {THREAD_WAIT})
                .sort((a, b) => b.length - a.length);
            chart.canvas.scrollIntoView({{ block: "center" }});
            const box = chart.canvas.getBoundingClientRect();
            ({{ x: box.left + chart.xOf(wait.from + wait.length / 2),
               y: box.top + (row + 0.5) * LANE_HEIGHT }});
        }}""")

    def detail(self):
        return self.browser.each(".timeline .detail", "e.innerText")[0]

    def shown(self):
        return self.browser.evaluate("[timelines[0].from, timelines[0].until - timelines[0].from]")

    def test_times_agree_with_the_report(self):
        self.show(roles(), "--idle")
        drawn = dict(self.browser.evaluate(f"""timelines[0].lanes.map(lane => [lane.tid,
            lane.stretches.reduce((sum, s) => sum + (s.doing === {RUN} ? 0 : s.length), 0)])"""))
        report = json.loads(tpprof("report", "-i", roles(), "--json").stdout)
        self.assertEqual(drawn, {thread["tid"]: thread["blocked"] + thread["preempted"]
                                 for thread in report["threads"]})

    def test_a_wait_leads_to_its_waker(self):
        self.show(roles())
        self.assertNotIn("spare", self.browser.evaluate("timelines[0].lanes.map(lane => lane.name)"))
        place = self.place_of_wait("consumer")
        for action in ("mousePressed", "mouseReleased"):
            self.mouse(action, place, button="left", clickCount=1)
        self.assertRegex(self.detail(), r"(?s)^consumer/.*blocked in read.*woken by producer/.*← consume")
        self.browser.press("Enter")
        self.assertRegex(self.detail(), "^producer/.*: running for")
        self.browser.click(".detail button", "Back")
        self.assertRegex(self.detail(), "^consumer/")

    def test_zoom_and_pan(self):
        self.show(roles())
        whole, place = self.shown(), self.place_of_wait("locked")
        self.browser.click(".timeline button", "Zoom in")
        start, length = self.shown()
        self.assertEqual(length, whole[1] / 2)
        place = self.place_of_wait("locked")
        self.mouse("mouseMoved", place)
        self.mouse("mousePressed", place, button="left", clickCount=1)
        self.mouse("mouseMoved", {**place, "x": place["x"] - 50}, button="left", buttons=1)
        self.mouse("mouseReleased", place, button="left", clickCount=1)
        self.assertGreater(self.shown()[0], start)
        self.browser.click(".timeline button", "Show all")
        self.assertEqual(self.shown(), whole)

    def test_no_timeline_where_waits_are_filtered_out(self):
        for options in (["--where", "syscall == read"], ["--critical-path"]):
            self.show(roles(), *options)
            self.assertEqual(self.browser.each(".timeline"), [])

    def test_a_heat_map_counts_every_call_of_its_row(self):
        self.show(recording("calls", 30, 70))
        maps = self.browser.evaluate("JSON.parse(document.querySelector('.heat-maps').textContent).maps")
        calls = dict(self.browser.each(".syscalls tr[tabindex]",
                                       "[e.cells[0].textContent, +e.cells[1].dataset.value]"))
        self.assertEqual({map["name"]: sum(cell[2] for cell in map["cells"]) for map in maps}, calls)
        self.assertEqual(self.browser.each("tbody.open .heat canvas", "e.clientWidth > 200"), [True])

    def test_thread_names_stay_text(self):
        self.show(recording("hostile", *HOSTILE, options=("--wall",)), "--idle")
        self.assertLessEqual(set(HOSTILE.values()),
                             set(self.browser.evaluate("timelines[0].lanes.map(lane => lane.name)")))
        self.assertEqual(self.browser.each("img"), [])


if __name__ == "__main__":
    main()

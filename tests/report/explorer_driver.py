"""Drive the page of `explore` as a user does, and read it only through its DOM and its saved table."""

import csv
from pathlib import Path

from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings

LAPTOP_SIZE = {"width": 1024, "height": 640}
PHONE_SIZE = {"width": 360, "height": 640}
PAUSE_MS = 3000  # between a user's decisions
TYPING_INTERVAL_MS = 150
# Each key or pointer press advances the events' clock by `inputIntervalMs`, so that no test sleeps or depends on load.
_FAKE_CLOCK_SCRIPT = f"""{{
  let clockMs = 0;
  const times = new WeakMap();
  window.inputIntervalMs = {PAUSE_MS};
  for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => (clockMs += inputIntervalMs), true);
  const get = function () {{ return times.get(this) ?? times.set(this, clockMs).get(this); }};
  Object.defineProperty(Event.prototype, "timeStamp", {{ get }});
  addEventListener("click", (event) => event.timeStamp, true);
}}"""
# Rendering animations would take most of the tests' CPU time.
_STOP_ANIMATION_SCRIPT = """{
  const sheet = new CSSStyleSheet();
  sheet.insertRule("#pick .player { animation: none !important; }");
  sheet.insertRule("input { caret-color: transparent; }");
  document.adoptedStyleSheets = [sheet];
}"""


class ExplorerDriver:
    """A browser page that shows the `report.html` of `result`, an exploration of `data`."""

    def __init__(self, page, result, data):
        self.page = page
        self.result = result
        self.data = data
        page.add_init_script(_FAKE_CLOCK_SCRIPT + _STOP_ANIMATION_SCRIPT)
        page.emulate_media(reduced_motion="reduce")
        page.set_viewport_size(LAPTOP_SIZE)
        page.goto(Path(result["out"], "report.html").absolute().as_uri())

    def reset_page(self):
        """Clear the answers as another tab would, and zoom out. A reload would cost far more."""
        self.page.set_viewport_size(LAPTOP_SIZE)
        self.page.evaluate("localStorage.clear(); dispatchEvent(new StorageEvent('storage')); zoomAtCentre(0)")
        self.set_input_interval(PAUSE_MS)
        self.press_keys("Escape")
        self.scroll_to_top()

    def set_input_interval(self, interval_ms):
        self.page.evaluate(f"inputIntervalMs = {interval_ms}")

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type_names(self, *names):
        """Type each name and Enter at a typist's speed, without opening the input first."""
        for name in names:
            self.page.keyboard.type(name[0])
            self.set_input_interval(TYPING_INTERVAL_MS)
            self.page.keyboard.type(name[1:] + "\n")
            self.set_input_interval(PAUSE_MS)

    def paste_names(self, *names):
        for name in names:
            self.press_keys("Enter")
            self.page.keyboard.insert_text(name)
            self.press_keys("Enter")

    def locate_centre(self, selector, fraction=0):
        """Scroll a rendered match of `selector` into view, and return its centre. `fraction`, in [0, 1), selects it."""
        return self.page.evaluate(
            """([selector, fraction]) => {
              const matches = [...document.querySelectorAll(selector)].filter((match) => match.checkVisibility());
              const element = matches[Math.floor(fraction * matches.length)];
              element.scrollIntoView({ block: "nearest" });
              const { x, y, width, height } = element.getBoundingClientRect();
              return [x + width / 2, y + height / 2];
            }""",
            [selector, fraction],
        )

    def click_element(self, selector, fraction=0):
        """Unlike `Page.click`, this does not wait for animation frames."""
        self.page.mouse.click(*self.locate_centre(selector, fraction))

    def map_elements(self, selector, expression):
        """Return the value of the JavaScript `expression` for each `element` that matches `selector`."""
        return self.page.evaluate(f"(s) => [...document.querySelectorAll(s)].map((element) => {expression})", selector)

    def rename_class(self, old_name, new_name):
        self.click_element("#class-editor summary")
        self.page.select_option("#old-name", old_name)
        self.page.fill("#new-name", new_name)
        self.press_keys("Enter")
        self.scroll_to_top()

    def scroll_to_top(self):
        self.page.evaluate("scrollTo(0, 0)")

    def read_texts(self, selector):
        return self.map_elements(selector, "element.textContent")

    def read_title(self):
        return self.read_texts("#subject-title")[0]

    def read_shortcuts(self):
        """Return the key on each class's button, by class name."""
        expression = "[element.lastChild.textContent, element.querySelector('kbd')?.textContent]"
        return dict(self.map_elements("#classes button", expression))

    def read_answers(self):
        """Return the list of answers, with None for a skipped clip, by file name and start time."""
        expression = "[element.title, element.querySelector('figure:not(.skipped) b')?.textContent]"
        return {_parse_clip_title(title): label for title, label in self.map_elements("#answers figure", expression)}

    def read_members(self):
        """Return the file name and start time of each clip in the selection."""
        return list(map(_parse_clip_title, self.map_elements("#members label", "element.title")))

    def read_pick_answers(self):
        """Return the answers to the picks, in order. Unanswered picks are omitted."""
        answers = self.read_answers()
        return [answers[key] for key in self.list_pick_keys() if key in answers]

    def list_pick_keys(self):
        return [(pick["file"], round(pick["start_s"], 3)) for pick in self.result["picks"]]

    def save_table(self, path="saved.csv"):
        with self.page.expect_download() as download:
            self.press_keys("Control+s")
        download.value.save_as(path)
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def load_saved_recordings(self):
        """Save the table, and return the recordings as the toolkit reads them with it."""
        self.save_table()
        dataset = load_dataset(self.data, DataSettings(label_file="saved.csv"))
        dataset.annotations.require_unambiguous_annotations()
        assert not dataset.annotations.notes
        return list(dataset.recordings)

    def load_saved_labels(self):
        """Return the labels of `load_saved_recordings`, by file name and start time."""
        recordings = [recording for recording in self.load_saved_recordings() if recording.label]
        return {(r.file_name, round(r.span.start_us / 1e6, 3)): r.label for r in recordings}


def _parse_clip_title(title):
    """Return the file name and the start time of a title such as "a.dat, 0.1 to 0.2 s"."""
    file_name, _, time_range = title.rpartition(", ")
    return file_name, float(time_range.split()[0])


def drop_skipped(answers):
    return {key: label for key, label in answers.items() if label}

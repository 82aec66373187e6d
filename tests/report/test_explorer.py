"""The page of `explore`, in a browser. The tests are in one module so that they share the browser and a page."""

import random
import shutil

import pytest

import eventssl
from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings
from tests import factories
from tests.browser import open_monitored_page
from tests.report.explorer_driver import (
    PAUSE_MS,
    PHONE_SIZE,
    TYPING_INTERVAL_MS,
    ExplorerDriver,
    drop_skipped,
)

UNSAFE_CLASS_NAME = '</script><img src=x onerror=alert(1)>, "猫"'
PICK_COUNT = 30
HOLDOUT_START_S = 12  # in each file of `long_recordings`


@pytest.fixture(scope="module")
def shared_driver(long_recordings, browser, tmp_path_factory):
    data, _, pretrain_result = long_recordings
    result = eventssl.explore(pretrain_result["out"], data, tmp_path_factory.mktemp("explored"), pick=PICK_COUNT)
    with open_monitored_page(browser, has_touch=True) as page:
        yield ExplorerDriver(page, result, data)


@pytest.fixture
def driver(shared_driver):
    shared_driver.reset_page()
    return shared_driver


# Answers


def test_names_stay_text_and_survive_skip_undo_and_reload(driver):
    picks = driver.result["picks"]
    assert sorted(pick["reason"] for pick in picks) == ["test"] * 6 + ["typical"] * 24
    assert all((pick["start_s"] >= HOLDOUT_START_S) == (pick["reason"] == "test") for pick in picks)
    driver.paste_names("cat", "=1+1", UNSAFE_CLASS_NAME, " CAT. ")
    driver.press_keys("Space", "1", "1", "Backspace")
    driver.page.reload()
    assert driver.read_title() == "Pick 7 of 30"
    for name, error in (("NA", "as no label"), ("cat;dog", "as a list")):
        driver.paste_names(name)
        assert error in driver.page.text_content("#message")
        driver.press_keys("Escape")
    expected = dict(zip(driver.list_pick_keys(), ["cat", "=1+1", UNSAFE_CLASS_NAME, "cat", None, "cat"], strict=False))
    assert driver.read_answers() == expected
    assert driver.load_saved_labels() == drop_skipped(expected)
    assert driver.save_table()[1]["label"] == "'=1+1"


def test_changing_the_sixth_of_fifteen_answers_keeps_the_others_and_can_be_undone_and_redone(driver):
    driver.type_names("cat", "dog")
    driver.press_keys(*"1" * 13)
    original = ["cat", "dog", *["cat"] * 13]
    changed = [*original[:5], "dog", *original[6:]]
    driver.click_element("#answers figure:nth-child(6)")
    assert driver.read_title() == "Pick 6 of 30: cat"
    driver.press_keys("2")
    assert (driver.read_title(), driver.read_pick_answers()) == ("Pick 16 of 30", changed)
    driver.press_keys("Backspace")
    assert (driver.read_title(), driver.read_pick_answers()) == ("Pick 6 of 30: cat", original)
    driver.page.reload()
    driver.click_element("#redo")
    driver.press_keys("ArrowLeft", "Space")  # Skipping an answered pick keeps its answer.
    assert (driver.read_title(), driver.read_pick_answers()) == ("Pick 16 of 30", changed)
    driver.press_keys("ArrowLeft")
    driver.click_element("#remove")
    assert driver.load_saved_labels() == dict(zip(driver.list_pick_keys(), changed[:14], strict=False))


def test_renaming_and_merging_keep_the_keys_and_can_be_undone(driver):
    driver.type_names("cta", "dgo", "dog", "bird")
    driver.rename_class("cta", "cat")
    driver.rename_class("dgo", "DOG")
    assert driver.read_shortcuts() == {"cat": "1", "dog": "3", "bird": "4"}
    assert driver.load_saved_labels() == dict(zip(driver.list_pick_keys(), ["cat", "dog", "dog", "bird"], strict=False))
    driver.press_keys("Backspace")
    assert driver.read_pick_answers() == ["cat", "dgo", "dog", "bird"]
    driver.click_element("#answers figure:nth-child(2)")
    driver.press_keys("3")  # A new class disappears with its last answer.
    assert list(driver.read_shortcuts()) == ["bird", "cat", "dog"]


def test_cluster_is_labelled_without_unchecked_answered_or_held_out_members(driver):
    driver.type_names("cat")
    driver.press_keys(*"1" * 9)
    expected = driver.read_answers()
    driver.click_element("#clusters button")
    members = driver.read_members()
    assert set(members) & set(expected)
    assert all(start_s < HOLDOUT_START_S for _, start_s in members)
    unchecked, *checked = [key for key in members if key not in expected]
    driver.click_element(f"#members label:nth-child({members.index(unchecked) + 1})")
    driver.type_names("dog")
    assert driver.load_saved_labels() == expected | dict.fromkeys(checked, "dog")
    driver.press_keys("Backspace")
    assert driver.read_answers() == expected


def test_dragged_area_selects_the_clips_inside_it(driver):
    def drag_area(left, right):
        driver.click_element("#select-area")
        x, y = driver.locate_centre("#canvas")
        half = driver.page.locator("#canvas").bounding_box()["width"] / 2 - 2
        drag_mouse(driver, (x + left * half, y - half), (x + right * half, y + half))
        return set(driver.read_members())

    left_half, right_half, whole = drag_area(-1, 0), drag_area(1, 0), drag_area(-1, 1)
    assert left_half < whole
    assert whole - left_half == right_half
    driver.type_names("cat")
    assert driver.load_saved_labels() == dict.fromkeys(whole, "cat")


# Input


def test_typed_names_are_never_taken_as_keys(driver):
    driver.type_names("Caixa", "Caneca", "Cam 12", "caixa")
    expected = ["Caixa", "Caneca", "Cam 12", "Caixa"]
    assert driver.read_pick_answers() == expected
    for name in ("3D print", "g1", "2 wheels", "12", "c", "Cane"):  # These contain a key, or may be a fragment.
        driver.type_names(name)
        assert (driver.read_pick_answers(), driver.page.input_value("#name")) == (expected, name)
        driver.press_keys("Escape")
    driver.type_names("3D print")
    driver.press_keys("Enter", "c", "a", "n", "Tab", "Enter")
    driver.type_names("3D print")  # Its digit is no longer a key.
    assert driver.read_pick_answers() == [*expected, "3D print", "Caneca", "3D print"]


def test_digit_classes_have_their_own_key_unless_it_starts_another_name(driver):
    driver.paste_names("7", "other", "0", "2", "20")
    driver.press_keys("Enter")  # confirms a name that consists of keys
    assert driver.read_shortcuts() == {"7": "7", "other": "1", "0": "0", "2": None, "20": None}
    driver.press_keys("2", "0", "Enter", "7")
    assert driver.read_pick_answers()[5:] == ["20", "7"]


def test_class_keys_work_after_a_wrong_key_and_at_any_speed(driver):
    driver.type_names("cat", "dog")
    driver.press_keys("q", "1", "9", "2", "x", "Backspace", "1")
    driver.set_input_interval(TYPING_INTERVAL_MS)
    driver.press_keys("q", "2", "1", "2")
    driver.set_input_interval(PAUSE_MS)
    driver.press_keys("Enter", "1", "2", "Enter")  # An accidental Enter does not create the class "12".
    assert driver.read_pick_answers() == ["cat", "dog", "cat", "dog", "cat", "dog", "cat", "dog"]


def test_no_key_answers_through_a_focused_button_or_an_off_screen_pick(driver):
    driver.type_names("cat", "dog")
    driver.page.focus("#undo")
    driver.press_keys("Space")
    assert driver.read_pick_answers() == ["cat"]
    driver.page.evaluate("document.activeElement.blur()")
    for key in ("1", "Backspace", "Space"):
        driver.locate_centre("#clusters .strip:last-child")
        driver.press_keys(key)
        assert driver.read_pick_answers() == ["cat"]


def test_double_click_double_tap_and_held_key_answer_once(driver):
    driver.type_names("cat")
    centre = driver.locate_centre("#classes button")
    driver.page.mouse.dblclick(*centre)
    driver.page.keyboard.down("1")
    driver.page.keyboard.down("1")
    driver.page.keyboard.up("1")
    driver.page.touchscreen.tap(*centre)
    driver.set_input_interval(TYPING_INTERVAL_MS)
    driver.page.touchscreen.tap(*centre)
    assert driver.read_pick_answers() == ["cat"] * 4


def test_keys_and_enter_reach_the_pick_after_a_click_on_the_map_controls(driver):
    driver.type_names("cat")
    selectors = ("#zoom-in", "#thumbnails", "#colour", "#chosen .strip figure")
    for selector in selectors:
        for give_answer in (lambda: driver.press_keys("1"), lambda: driver.paste_names("dog")):
            driver.click_element(selector)
            if selector == "#colour":
                driver.press_keys("Escape")  # closes the list of options
            driver.scroll_to_top()
            give_answer()
    assert driver.read_pick_answers() == ["cat", *["cat", "dog"] * len(selectors)]
    assert read_viewport(driver)["zoom"] == 4


def test_saved_table_equals_the_answers_after_random_keys_and_clicks(driver):
    rng = random.Random(0)
    keys = [*"112233qQa7-", *["Enter"] * 4, "Space", "Tab", "Escape", "Backspace", "Control+y", "ArrowLeft"]
    controls = ["#labelling button:not(#save)"] * 3 + ["#answers figure, #members label, h2", "#map button, h3 button"]
    saved_tables = []
    for _ in range(5):
        driver.type_names(rng.choice(["cat", "dog", "Cow"]))
        for _ in range(6):
            driver.set_input_interval(rng.choice([TYPING_INTERVAL_MS, PAUSE_MS]))
            driver.press_keys(*rng.choices(keys, k=5))
            driver.click_element(rng.choice(controls), rng.random())
        answers = driver.read_answers()
        saved_tables.append(driver.load_saved_labels())
        assert saved_tables[-1] == drop_skipped(answers)
        driver.press_keys("Escape")
        driver.scroll_to_top()
    driver.page.reload()
    assert driver.read_answers() == answers
    assert len({frozenset(table.items()) for table in saved_tables}) > 3


def test_saved_table_equals_the_intended_labels_despite_random_slips(driver):
    rng = random.Random(0)
    driver.type_names("Caixa", "Caneca")
    expected = ["Caixa", "Caneca"]
    slips = [[], ["q"], ["8"], ["Enter", "Escape"], ["Backspace", "Control+y"], ["1", "Backspace"], ["c", "Enter"]]
    while len(expected) < 20:
        name, key = rng.choice([("Caixa", "1"), ("Caneca", "2")])
        method = rng.choice(["key", "click", "name", "change"])
        if method == "key":
            driver.press_keys(*rng.choice(slips), key)
        elif method == "click":
            driver.press_keys(*rng.choice(slips))
            position = driver.read_texts("#classes span").index(name) + 1
            driver.page.mouse.dblclick(*driver.locate_centre(f"#classes button:nth-child({position})"))
        elif method == "name":
            name = rng.choice([name, "Copo", "Caixa 2"])
            driver.type_names(name)
        elif len(expected) > 2:
            index = rng.randrange(2, len(expected))
            driver.click_element(f"#answers figure:nth-child({index + 1})")
            driver.press_keys(*rng.choice(slips[:4]), key)
            expected[index] = name
        expected += [] if method == "change" else [name]
    assert driver.load_saved_labels() == dict(zip(driver.list_pick_keys(), expected, strict=False))


# Earlier labels


def test_second_round_keeps_the_keys_and_renames_earlier_labels(driver, long_recordings, browser_page):
    driver.type_names("zebra", "typo", "null hypothesis", "=cat")
    driver.rename_class("typo", "zebra")
    first_labels = driver.load_saved_labels()
    shutil.copy("saved.csv", "first.csv")
    result = eventssl.explore(long_recordings[2]["out"], driver.data, pick=3, label_file="first.csv")
    second_driver = ExplorerDriver(browser_page, result, driver.data)
    assert second_driver.read_shortcuts() == {"zebra": "1", "null hypothesis": "3", "=cat": "4"}
    second_driver.type_names("ant")
    second_driver.press_keys("1", "4")
    second_driver.rename_class("=cat", "cat")
    expected = {key: label.removeprefix("=") for key, label in first_labels.items()}
    expected |= dict(zip(second_driver.list_pick_keys(), ["ant", "zebra", "cat"], strict=True))
    assert len(expected) == 7
    assert second_driver.load_saved_labels() == expected


def test_saved_table_keeps_existing_labels_groups_and_splits(pretrained_run, two_class_dataset, tmp_path, browser_page):
    data = shutil.copytree(two_class_dataset, tmp_path / "data")
    (data / "train/upright").rename(data / "train/null")
    (data / "test/upright").rename(data / "test/null")
    for name in ("train/unlabelled/-1.bin", "train/unlabelled/# 2.bin", "test/unlabelled/3.bin"):
        events = factories.generate_events(seed=list(name.encode()), kind=0)
        factories.write_file(data / name, factories.encode_atis(events))
    factories.write_file(data / "groups.csv", "file,group\ntrain/unlabelled/-1.bin,anna\ntrain/across/0.bin,anna\n")
    recordings = load_dataset(data, DataSettings()).recordings
    driver = ExplorerDriver(browser_page, eventssl.explore(pretrained_run, data, pick=5), data)
    driver.press_keys("2", "Space", "1")
    driver.rename_class("across", "level")
    new_labels = {driver.result["picks"][0]["file"]: "null", driver.result["picks"][2]["file"]: "level"}
    labels = [new_labels.get(r.name, "level" if r.label == "across" else r.label) for r in recordings]
    assert driver.load_saved_recordings() == [r._replace(label=x) for r, x in zip(recordings, labels, strict=True)]


# The map


def read_viewport(driver):
    return driver.page.evaluate("viewport")


def drag_mouse(driver, start, end):
    driver.page.mouse.move(*start)
    driver.page.mouse.down()
    driver.page.mouse.move(*end)
    driver.page.mouse.up()


def test_zoom_keeps_the_dragged_centre_and_follows_a_pinch(driver):
    driver.click_element("#zoom-in")
    x, y = driver.locate_centre("#canvas")
    drag_mouse(driver, (x, y), (x + 100, y - 50))
    dragged = read_viewport(driver)
    assert dragged["centreX"] < 0.45 < 0.52 < dragged["centreY"]
    driver.click_element("#zoom-in")
    assert read_viewport(driver) == pytest.approx(dragged | {"zoom": 4})

    driver.reset_page()
    x, y = driver.locate_centre("#canvas")
    session = driver.page.context.new_cdp_session(driver.page)
    for event_type, offsets in (("touchStart", [-30, 30]), ("touchMove", [-90, 90]), ("touchEnd", [])):
        points = [{"x": x, "y": y + offset} for offset in offsets]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    assert read_viewport(driver)["zoom"] == pytest.approx(3, abs=0.05)
    driver.page.dispatch_event("#canvas", "wheel", {"ctrlKey": True, "deltaY": 30})  # a pinch on a touchpad
    assert read_viewport(driver)["zoom"] < 2.5


def test_colour_by_label_follows_the_answers(driver):
    driver.page.select_option("#colour", "label")
    driver.scroll_to_top()
    driver.type_names("cat", "dog")
    assert driver.read_texts("#legend span") == ["cat", "dog", "no label"]
    driver.press_keys("Backspace")
    assert driver.read_texts("#legend span") == ["cat", "no label"]


def test_phone_shows_the_neighbours_of_a_tapped_clip(driver):
    driver.page.set_viewport_size(PHONE_SIZE)
    driver.paste_names("x" * 100)
    assert driver.page.evaluate("document.documentElement.scrollWidth") <= PHONE_SIZE["width"]
    driver.page.touchscreen.tap(*driver.locate_centre("#canvas"))
    box = driver.page.locator("#chosen .strip").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] <= PHONE_SIZE["height"] + 1


def test_neighbours_on_a_map_of_labelled_data_share_their_class(pretrained_run, tmp_path, browser_page):
    data = factories.write_class_directories(tmp_path / "data", 15, ("<b>across", "upright"))
    driver = ExplorerDriver(browser_page, eventssl.explore(pretrained_run, data), data)
    assert browser_page.is_hidden("#labelling")
    browser_page.select_option("#colour", "label")
    assert driver.read_texts("#legend span") == ["<b>across", "upright"]
    centre_x, centre_y = driver.locate_centre("#canvas")
    selected_labels = set()
    for x, y in ((-260, -260), (260, 260), (-260, 260), (260, -260)):
        browser_page.mouse.click(centre_x + x, centre_y + y)
        labels = driver.read_texts("#chosen .clip-label")
        assert len(set(labels[:4])) == 1
        selected_labels.add(labels[0])
    assert len(selected_labels) == 2
    driver.click_element("#playing")
    assert browser_page.evaluate("document.querySelector('#chosen .player').getAnimations().length") == 1

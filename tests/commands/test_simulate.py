from pathlib import Path

import av
import faery
import numpy as np
import pytest
from PIL import Image

import eventssl
from tests import factories

NOISELESS = {"leak_hz": 0, "shot_noise_hz": 0, "hot_pixel_fraction": 0}
PICTURE = np.pad(np.full((10, 20), 200, np.uint8), ((4, 18), (6, 6)))  # a bright bar in the upper half


def write_image(path, image, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def test_directories_become_classes_and_faery_reads_the_same_events():
    for name in "bar/0.png", "bar/1.JPG", "pole/0.png", ".cache/0.png":
        write_image(f"pictures/{name}", Image.fromarray(PICTURE))
    result = eventssl.simulate("pictures", "out", sensor="48x32", duration_ms=100, set=NOISELESS)
    assert eventssl.inspect("out")["classes"] == {"bar": 2, "pole": 1}
    assert result["events"] == sum(len(eventssl.read_events(path)) for path in Path("out").rglob("*.dat"))

    events = eventssl.read_events("out/bar/0.dat")
    stream = faery.events_stream_from_file("out/bar/0.dat")
    assert stream.dimensions() == (48, 32)
    assert stream.to_array()[["x", "y", "t"]].tolist() == events[["x", "y", "t"]].tolist()
    assert 90_000 < events["t"][-1] <= 100_000
    assert events["y"].max() < 20
    assert events.tolist() != eventssl.read_events("out/pole/0.dat").tolist()


def test_an_image_gives_the_same_events_however_it_is_saved():
    orientation = Image.Exif()
    orientation[0x0112] = 6  # a viewer rotates it clockwise
    transparent = np.dstack([0 * PICTURE, 255 - PICTURE])
    write_image("plain/a.png", Image.fromarray(PICTURE))
    write_image("colour/a.bmp", Image.fromarray(PICTURE).convert("RGB"))
    write_image("deep/a.png", Image.fromarray(257 * PICTURE.astype(np.uint16)))
    write_image("rotated/a.png", Image.fromarray(np.rot90(PICTURE)), exif=orientation)
    write_image("transparent/a.png", Image.fromarray(transparent))
    recordings = set()
    for name in "plain", "colour", "deep", "rotated", "transparent":
        eventssl.simulate(name, f"{name}-out", sensor=32)
        recordings.add(Path(f"{name}-out/a.dat").read_bytes())
    assert len(recordings) == 1


def test_video_keeps_its_motion_and_its_clock():
    with av.open("clip.avi", "w") as container:
        stream = container.add_stream("ffv1", rate=50, width=32, height=32, pix_fmt="gray")
        for edge in range(4, 25):  # a bright region grows to the right, by one pixel in 20 ms
            frame = np.tile(np.uint8(200) * (np.arange(32) < edge), (32, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    eventssl.simulate("clip.avi", "out", sensor=32, set=NOISELESS)
    events = eventssl.read_events("out/clip.dat")
    assert events["p"].all()
    assert set(events["x"]) == set(range(4, 24))
    assert np.abs(events["t"] / 20_000 - (events["x"] - 3.5)).max() <= 0.5


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.png", b"\x89PNG\r\n\x1a\n\0\0"),
        ("empty.mp4", b""),
        ("playlist.mp4", b"ffconcat version 1.0\nfile a.png\n"),
    ],
)
def test_unreadable_file_is_named_and_leaves_no_directory_unless_skipped(name, content):
    write_image("pictures/a.png", Image.fromarray(PICTURE))
    factories.write_file(Path("pictures", name), content)
    with pytest.raises(eventssl.EventSSLError, match=f"{name} cannot be read"):
        eventssl.simulate("pictures", "out")
    assert [path.name for path in Path().iterdir()] == ["pictures"]
    assert name in eventssl.simulate("pictures", "out", skip_bad=True)["problems"][0]
    assert [path.name for path in Path("out").iterdir()] == ["a.dat"]


def test_two_files_cannot_share_a_recording():
    for name in "a.png", "a.jpg":
        write_image(f"pictures/{name}", Image.fromarray(PICTURE))
    with pytest.raises(eventssl.EventSSLError, match=r"would both become a\.dat"):
        eventssl.simulate("pictures", "out")

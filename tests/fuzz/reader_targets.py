"""Fuzz targets for AEDAT, ATIS, numpy, MATLAB and text files."""

import io
from contextlib import redirect_stderr

import numpy as np
import scipy.io

from eventssl import read_events
from eventssl.events.contents import classify_file_contents
from eventssl.events.stream import ReadingSettings
from tests import factories
from tests.events import writers
from tests.fuzz.targets import FuzzTarget

EVENTS = factories.generate_events(60, 128, 128)
X, Y, T, P = (column.astype(np.int64) for column in factories.get_columns(EVENTS))
COLUMNS = {"x": X, "y": Y, "t": T, "p": P}
ROWS = np.column_stack([Y, X, T])
NPY_TOKENS = b"'<f8'", b"'>u2'", b"'|O'", b"'<m8[s]'", b"'|S3'", b"'|V0'", b"True", b"(0, 4)", b"(4, 60)", b"(1, 60, 4)"


def parse_all_members(path):
    """Classify `path` as dataset discovery does, and assert that each of its recordings is valid events."""
    for name in classify_file_contents(str(path), ReadingSettings()).member_names[:4] or [None]:
        with redirect_stderr(io.StringIO()):  # It reports dropped events there.
            events = read_events(path, select=name)
        assert (events["t"][1:] >= events["t"][:-1]).all(), "t is not sorted"
        assert ((events["p"] == 0) | (events["p"] == 1)).all(), "p is not 0 or 1"
        assert (events["x"] >= 0).all() and (events["y"] >= 0).all(), "a coordinate is negative"


def save_to_bytes(save, *arguments, **keywords):
    buffer = io.BytesIO()
    save(buffer, *arguments, **keywords)
    return buffer.getvalue()


def build_aedat2_seeds(_):
    return [
        factories.encode_aedat2(EVENTS),
        writers.encode_aedat2_addresses(Y << 11 | X << 1 | P, T),
        writers.encode_aedat2_addresses(Y << 22 | X << 12 | P << 11 | np.arange(60) % 2, T, "Davis346blue"),
        writers.encode_aedat2_addresses(Y << 8 | X << 1 | P << 15, T, "DVS128StereoPair"),
    ]


def build_aedat3_seeds(_):
    return [factories.encode_aedat3(EVENTS), factories.encode_aedat3(EVENTS) + writers.encode_aedat3_packet(EVENTS, 2)]


def build_aedat4_seeds(directory):
    return [
        writers.write_aedat4_streams(directory / "seed.aedat4", streams, compression).read_bytes()
        for compression in (None, "lz4", "zstd")
        for streams in ([("A", EVENTS)], [("A", EVENTS), ("B", EVENTS)])
    ]


def build_npy_seeds(_):
    matrix = writers.stack_columns(EVENTS, "xytp")
    return [save_to_bytes(np.save, array) for array in (EVENTS, matrix, matrix.T, np.asfortranarray(matrix * 1.0))]


def build_npz_seeds(_):
    return [
        save_to_bytes(np.savez, **COLUMNS),
        save_to_bytes(np.savez, pos=ROWS[P == 1], neg=ROWS[P == 0]),
        save_to_bytes(np.savez, **{f"{side}_{name}": COLUMNS[name] for side in ("left", "right") for name in "xytp"}),
        save_to_bytes(np.savez_compressed, events=EVENTS),
        save_to_bytes(np.savez, events=writers.stack_columns(EVENTS, "tyxp"), columns=list("tyxp")),
    ]


def build_matlab_seeds(_):
    return [
        save_to_bytes(scipy.io.savemat, variables, do_compression=is_compressed)
        for variables in ({"TD": COLUMNS}, {"events": writers.stack_columns(EVENTS, "xytp")}, {"structs": EVENTS[:20]})
        for is_compressed in (False, True)
    ]


def build_text_seeds(_):
    tables = [
        writers.format_table(lambda x, y, t, p: f"{t},{x},{y},{p},left\n", "dvs_t,dvs_x,dvs_y,dvs_p,camera\n"),
        writers.format_table(lambda x, y, t, p: f"{t / 1e6:.6f} {x} {y} {p}\n"),
        writers.format_table(lambda x, y, t, p: f'{x},{y},"{t}",{bool(p)}\r\n', "Run 3\r\nx,y,timestamp,polarity\r\n"),
        writers.format_table(lambda x, y, t, p: f"{t / 1e3};{x};{y};{p}\n".replace(".", ","), "# t [ms], x, y, p\n"),
        writers.format_table(lambda x, y, t, p: f"0\t{t * 1000}\t{x}\t{y}\t{'-+'[p]}\n", "secs\tnsecs\tx\ty\tp\n"),
    ]
    return [table.encode() for table in tables]


CHIP_TOKENS = b"# AEChip: DVXplorer\r\n", b"# AEChip: DVS640\r\n", b"#End Of ASCII Header\r\n", b"#Source 2: DVS128\r\n"
TEXT_TOKENS = b"inf", b"nan", b"1e400", b"-", b'"', b",", b";", b"\t", b"\n", b"#", b"t_ns", b"9" * 25, b"\xef\xbb\xbf"
TARGETS = {
    "aedat2": FuzzTarget("a.aedat", build_aedat2_seeds, parse_all_members, CHIP_TOKENS),
    "aedat3": FuzzTarget("a.aedat", build_aedat3_seeds, parse_all_members, CHIP_TOKENS),
    "aedat4": FuzzTarget("a.aedat4", build_aedat4_seeds, parse_all_members, (b"EVTS", b"<node>", b"&a;", b"-1")),
    "atis": FuzzTarget("a.bin", lambda _: [factories.encode_atis(EVENTS)], parse_all_members, (b"\0\xf0\0\0\0",)),
    "npy": FuzzTarget("a.npy", build_npy_seeds, parse_all_members, NPY_TOKENS),
    "npz": FuzzTarget("a.npz", build_npz_seeds, parse_all_members, NPY_TOKENS),
    "matlab": FuzzTarget("a.mat", build_matlab_seeds, parse_all_members),
    "text": FuzzTarget("a.csv", build_text_seeds, parse_all_members, TEXT_TOKENS),
}

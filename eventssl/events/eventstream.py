"""Reader for the Event Stream format, `.es`, which faery decodes."""

from io import BufferedReader

from .stream import Events, EventStream, ReadingSettings


def read_es_file(file: BufferedReader, reading: ReadingSettings) -> EventStream:
    import faery

    decoder = faery.events_stream_from_file(file.name, file_type="es")
    chunks = (Events.from_xytp_columns(array["x"], array["y"], array["t"], array["on"]) for array in decoder)
    return EventStream(chunks, decoder.dimensions())

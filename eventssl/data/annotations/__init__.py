"""Stage 2: `load_annotations(manifest, settings) -> Annotations` gives labels, spans, groups and declared splits."""

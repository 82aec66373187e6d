"""Stage 4: slices events into clips, counts them into frames, and caches them. See `build.build_clip_store`."""

import eventssl


def test_export_is_verified_on_training_data_if_available(classifier_run, two_class_dataset, long_recordings):
    def get_checked_on(*arguments, **options):
        return eventssl.export(*arguments, **options)["checked_on"]

    assert get_checked_on(classifier_run, "a.safetensors") == f"56 clips of {two_class_dataset.name}"
    assert get_checked_on("a.safetensors", "b.safetensors") == "128 clips of simulated shapes"
    assert get_checked_on("a.safetensors", "c.safetensors", data=two_class_dataset / "test") == "16 clips of test"
    assert get_checked_on(long_recordings[2]["out"], "d.safetensors") == "128 clips of data"

import eventssl


def test_analyze_measures_weight_noise_and_hessian_of_a_classifier(classifier_run, two_class_dataset):
    result = eventssl.analyze(classifier_run, two_class_dataset, set={"analysis.noise": [1e-9, 5]})
    noiseless_top1, low_noise_top1, high_noise_top1 = (row["top1"] for row in result["noise"])
    assert noiseless_top1 == low_noise_top1 > high_noise_top1
    assert result["hessian"]["eigenvalues"][0] > 0

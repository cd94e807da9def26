"""Outside the daemon a job is a plain function, so these tests need no brood running."""
import pytest
from model import predict, predict_many


def test_a_flower_with_small_petals_is_a_setosa() -> None:
    prediction = predict(5.0, 3.4, 1.5, 0.2)
    assert prediction.species == "setosa"
    assert prediction.probability > 0.9


def test_many_flowers_are_answered_in_order() -> None:
    predictions = predict_many([[7.2, 3.1, 6.1, 2.2], [5.7, 2.8, 4.2, 1.3]])
    assert [each.species for each in predictions] == ["virginica", "versicolor"]
    assert predict_many([]) == []


def test_an_impossible_flower_is_refused() -> None:
    with pytest.raises(ValueError, match="between 0 and 100 cm"):
        predict(5.0, 3.4, -1.5, 0.2)

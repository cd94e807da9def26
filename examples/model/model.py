"""Tells the species of an iris from four measurements of its flower, in centimetres."""
from dataclasses import dataclass

import brood
from sklearn.datasets import load_iris  # type: ignore[import]
from sklearn.ensemble import RandomForestClassifier  # type: ignore[import]

# This part runs once, in the master. Every worker shares the trained model.
iris = load_iris()
forest = RandomForestClassifier(n_estimators=int(brood.setting("trees", 100)), random_state=0)
forest.fit(iris.data, iris.target)
brood.log(f"trained {forest.n_estimators} trees on {len(iris.data)} flowers")


@dataclass
class Prediction:
    species: str
    probability: float


@brood.job
def predict(sepal_length: float, sepal_width: float,
            petal_length: float, petal_width: float) -> Prediction:
    return predict_many([[sepal_length, sepal_width, petal_length, petal_width]])[0]


@brood.job("predict.many")
def predict_many(flowers: list[list[float]]) -> list[Prediction]:
    """Clients send the flowers as JSON. One call for many costs little more than a call for one."""
    if not all(0 < size < 100 for flower in flowers for size in flower):
        raise ValueError("each measurement must be between 0 and 100 cm")
    return [Prediction(str(iris.target_names[chances.argmax()]), float(chances.max()))
            for chances in (forest.predict_proba(flowers) if flowers else [])]

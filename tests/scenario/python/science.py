"""A build that uses the scientific packages, on several cores, and jobs that use them again."""
import networkx
import numpy
import pandas
import scipy.linalg
import scipy.sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import brood

points = numpy.random.default_rng(1).normal(size=(400, 4))
sides = points[:, 0] > 0
boosted = HistGradientBoostingClassifier(max_iter=10).fit(points, sides)
forest = RandomForestClassifier(10, n_jobs=2, random_state=1).fit(points, sides)
assert cross_val_score(LogisticRegression(), points, sides, n_jobs=2).min() > 0.9
topics = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
    ["rain and wind", "sun and rain", "goal and match", "match and score"],
    ["sky", "sky", "ball", "ball"])
matrix = numpy.eye(300) * 2
assert (matrix @ matrix).trace() == 1200
frame = pandas.DataFrame({"city": ["Köln", "Oslo", "Köln"], "sold": [1, 2, 3]})
graph = networkx.path_graph(50)


@brood.job
def compute():
    return {"product": (matrix @ matrix).trace(),
            "solved": scipy.linalg.solve(matrix, numpy.ones(300)).sum(),
            "sparse": scipy.sparse.csr_array(matrix).nnz,
            "boosted": boosted.predict([[3, 0, 0, 0], [-3, 0, 0, 0]]),
            "topic": topics.predict(["wind and sun"])[0],
            "sold": frame.groupby("city")["sold"].sum().to_dict(),
            "query": frame.query("sold > 1")["city"].to_numpy(),
            "path": networkx.shortest_path(graph, 3, 6)}


@brood.job
def vote():
    return forest.predict([[3, 0, 0, 0], [-3, 0, 0, 0]])


@brood.job
def validate():
    return cross_val_score(LogisticRegression(), points, sides, n_jobs=2).min() > 0.9

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from rarebag._evaluation import calibration_report, compare

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

rng = np.random.default_rng(0)
risk = expit(rng.normal(-8.5, 1.8, 300_000))
y = rng.random(len(risk)) < risk


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("y", "p"),
    [(y, risk), (y, risk.round(2)), (y, risk**4), (y & False, risk), (y, 0 * risk), (y, 1.0 * y)],
    ids=["true", "zeros", "tiny", "no events", "all zero", "certain"],
)
def test_every_bin_is_in_view_with_its_counts(y, p):
    report = calibration_report(y, p, threshold=0.02)
    ax = report.plot()
    ax.figure.canvas.draw()
    assert ax.get_xscale() == ax.get_yscale() == "log"
    low, high = ax.get_xlim()
    points = np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() in "ov<"])
    assert len(points) == len(report.bins)
    assert ((low <= points) & (points <= high)).all()
    labels = [text for text in ax.texts if text.get_text()]
    assert [text.get_text() for text in labels[1:]] == [
        f"{row['events']:,} / {row['rows']:,}" for row in report.bins
    ]
    boxes = [text.get_window_extent() for text in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_method_names_are_drawn_as_they_are():
    X, y = make_classification(1500, weights=[0.93], random_state=0)
    names = {"_mine": GaussianNB(), r"$\cost{$": GaussianNB()}
    result = compare(X, y, estimator="logistic", estimators=names, cv=2, n_draws=1, verbose=False)
    figure = result.plot()
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].get_texts()][4:] == list(names)
    assert len(figure.axes) == 3

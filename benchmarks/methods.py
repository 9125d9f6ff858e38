"""The models under test. Each entry of METHODS makes an unfitted one from a seed.

Only rarebag's own entries run rarebag code.
"""

import warnings
from functools import partial
from tempfile import TemporaryDirectory

import lightgbm as lgb
import numpy as np
from joblib import cpu_count
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rarebag

CORES = cpu_count()
MAX_TREES = 2000
PEER_PATIENCE = 20


class EarlyStopped:
    """A booster that trains on a stratified 85% of the rows and is stopped by the rest."""

    def __init__(self, train, seed, prepare=lambda X: X):
        self.train, self.seed, self.prepare = train, seed, prepare

    def fit(self, X, y):
        X, X_val, y, y_val = train_test_split(
            self.prepare(X), y, test_size=0.15, stratify=y, random_state=self.seed
        )
        self.model = self.train(X, y, X_val, y_val, self.seed)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self.prepare(X))


class BalancedBagging:
    """imbalanced-learn's ensemble of ten LightGBM members, with native categories."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, X, y):
        from imblearn.ensemble import BalancedBaggingClassifier

        # The ensemble hands its members an array, so they are told which columns hold codes.
        positions = [X.columns.get_loc(name) for name in _categorical(X)]
        member = lightgbm(self.seed, **({"categorical_column": positions} if positions else {}))
        self.model = BalancedBaggingClassifier(member, n_estimators=10, random_state=self.seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*categorical_(column|feature)")
            self.model.fit(self._codes(X), y)
        return self

    def predict_proba(self, X):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return self.model.predict_proba(self._codes(X))

    @staticmethod
    def _codes(X):
        codes = {name: X[name].cat.codes.replace(-1, np.nan) for name in _categorical(X)}
        return X.assign(**codes).to_numpy()


class AutoGluon:
    """A blend of seven bagged learners, without stacking or neural networks."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, X, y):
        from autogluon.tabular import TabularPredictor

        self.folder = TemporaryDirectory()
        self.model = TabularPredictor(
            "label",
            eval_metric="log_loss",
            path=self.folder.name,
            verbosity=0,
            learner_kwargs={"random_state": self.seed},
        )
        learners = {name: {} for name in ("CAT", "XGB", "RF", "XT", "LR")}
        self.model.fit(
            X.assign(label=y),
            hyperparameters=learners | {"GBM": [{}, {"extra_trees": True}]},
            num_bag_folds=5,
            num_stack_levels=0,
            num_cpus=CORES,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(X).to_numpy()


class CatBoostDefaults:
    """CatBoost as it comes: 1,000 trees on all rows."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, X, y):
        self.model = _catboost(X, self.seed).fit(_missing_as_category(X), y)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(_missing_as_category(X))


def lightgbm(seed, **settings):
    return lgb.LGBMClassifier(n_jobs=CORES, random_state=seed, verbose=-1, **settings)


def ensemble(seed, **settings):
    return rarebag.BalancedBaggingCorrected(random_state=seed, **settings)


def one_draw(seed, **settings):
    return rarebag.ResampledClassifier(lightgbm(seed), random_state=seed, **settings)


def full_logistic(seed):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=numbers,
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000, random_state=seed))


def _train_lightgbm(X, y, X_val, y_val, seed, *, learning_rate, patience):
    model = lightgbm(
        seed,
        n_estimators=MAX_TREES,
        learning_rate=learning_rate,
        reg_lambda=5,
        colsample_bytree=0.7,
    )
    stop = lgb.early_stopping(patience, verbose=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*eval_set")  # its successor needs LightGBM 4.7
        return model.fit(X, y, eval_set=[(X_val, y_val)], callbacks=[stop])


def _catboost(X, seed, **settings):
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        cat_features=_categorical(X),
        thread_count=CORES,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
        **settings,
    )


def _train_catboost(X, y, X_val, y_val, seed):
    model = _catboost(
        X,
        seed,
        iterations=MAX_TREES,
        learning_rate=0.2,
        early_stopping_rounds=PEER_PATIENCE,
        max_ctr_complexity=1,
    )
    return model.fit(X, y, eval_set=(X_val, y_val))


def _train_xgboost(X, y, X_val, y_val, seed):
    from xgboost import XGBClassifier

    model = XGBClassifier(
        n_estimators=MAX_TREES,
        learning_rate=0.1,
        reg_lambda=5,
        colsample_bytree=0.7,
        early_stopping_rounds=PEER_PATIENCE,
        enable_categorical=True,
        n_jobs=CORES,
        random_state=seed,
    )
    return model.fit(X, y, eval_set=[(X_val, y_val)], verbose=False)


def _train_histogram(X, y, X_val, y_val, seed):
    model = HistGradientBoostingClassifier(
        max_iter=MAX_TREES,
        learning_rate=0.1,
        l2_regularization=5,
        max_features=0.7,
        early_stopping=True,
        n_iter_no_change=PEER_PATIENCE,
        random_state=seed,
    )
    return model.fit(X, y, X_val=X_val, y_val=y_val)


def _categorical(X):
    return list(X.select_dtypes("category"))


def _missing_as_category(X):
    """CatBoost refuses a missing category."""
    gaps = [name for name in _categorical(X) if X[name].hasnans]
    filled = {name: X[name].cat.add_categories("<missing>").fillna("<missing>") for name in gaps}
    return X.assign(**filled) if gaps else X


PEERS = {
    "CatBoost": partial(EarlyStopped, _train_catboost, prepare=_missing_as_category),
    "XGBoost": partial(EarlyStopped, _train_xgboost),
    "HistGradientBoosting": partial(EarlyStopped, _train_histogram),
}
METHODS = {
    "rarebag": ensemble,
    "rarebag derived": partial(ensemble, derive_features=True),
    "tuned": partial(EarlyStopped, partial(_train_lightgbm, learning_rate=0.05, patience=50)),
    "quick": partial(EarlyStopped, partial(_train_lightgbm, learning_rate=0.2, patience=10)),
    "LightGBM defaults": lightgbm,
    **PEERS,
    "one corrected draw": one_draw,
    "imbalanced-learn": BalancedBagging,
    "rarebag textbook": partial(
        ensemble, sampling_strategy=1.0, calibration=None, early_stopping=False
    ),
    "rarebag logistic": partial(ensemble, estimator="logistic"),
    "full-data logistic": full_logistic,
}
# Run by `benchmarks.slow` alone.
SLOW_METHODS = {"AutoGluon": AutoGluon, "CatBoost defaults": CatBoostDefaults}

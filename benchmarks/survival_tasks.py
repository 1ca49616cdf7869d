"""The time-to-event tasks and their score, which use nothing of the product."""

import numpy as np
import pandas as pd
from sksurv.nonparametric import CensoringDistributionEstimator
from sksurv.util import Surv


def tasks_in(data):
    """Each task's table, and its peers' mean log losses with the horizons that they are of."""
    peers = pd.read_csv(data / "survival" / "peer_scores.csv")
    for name, scores in peers.groupby("task"):
        table = pd.read_csv(data / "survival" / f"{name}.csv")
        yield name, table, scores.groupby("peer")["log_loss"].mean(), np.unique(scores["horizon"])


def log_loss(tested, risks, horizons):
    """The mean over horizons, weighted by Kaplan-Meier's censoring curve of the tested rows."""
    time, died = tested["time"].to_numpy(float), tested["outcome"].to_numpy() == 1
    censoring = CensoringDistributionEstimator().fit(Surv.from_arrays(died, time))
    losses = []
    for risk, horizon in zip(risks.clip(1e-4, 1 - 1e-4).T, horizons, strict=True):
        is_case = died & (time <= horizon)
        followed = censoring.predict_proba(np.nextafter(time.clip(max=horizon), -np.inf).clip(0))
        weights = (is_case | (time > horizon)) / followed
        losses.append(np.average(-np.log(np.where(is_case, risk, 1 - risk)), weights=weights))
    return np.mean(losses)

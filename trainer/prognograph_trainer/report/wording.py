"""Numbers as the report writes them."""

from prognograph_core.intervals import Interval

METRIC_NAMES = {"auc": "AUC", "log_loss": "Log loss", "brier": "Brier score", "mse": "Mean squared error"}


def with_interval(interval: Interval | None) -> str:
    return "not estimable" if interval is None else str(interval)


def share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def sign_of(difference: Interval) -> int:
    """0 if the interval holds 0."""
    return (difference.low > 0) - (difference.high < 0)

"""The demo's cohort: smokers examined in 1971, and whether they had died by 1992.

NHEFS is a study of the US National Center for Health Statistics. This subset is Hernán and
Robins's, as the `causaldata` package ships it.
"""

from importlib.metadata import distribution

import pandas as pd

OUTCOME = "died"

# Only what was known in 1971. Codes for "missing" and "unknown" have no label, and so become blank.
_NUMBERS = {
    "age": "age",
    "ht": "height_cm",
    "wt71": "weight_kg",
    "cholesterol": "cholesterol",
    "smokeintensity": "cigarettes_a_day",
    "smokeyrs": "years_smoking",
    "school": "years_of_school",
    "income": "income_band",
}
_NO_YES = ("no", "yes")
_LABELLED = {
    "sex": ("sex", ("male", "female")),
    "exercise": ("exercise", ("much", "moderate", "little")),
    "hbp": ("high_blood_pressure", _NO_YES),
    "diabetes": ("diabetes", _NO_YES),
    "bronch": ("bronchitis", _NO_YES),
    "weakheart": ("heart_medication", _NO_YES),
}


def load_nhefs() -> pd.DataFrame:
    # Importing the package would load statsmodels, for nothing.
    path = distribution("causaldata").locate_file("causaldata/nhefs/nhefs.dta")
    study = pd.read_stata(str(path))[[*_NUMBERS, *_LABELLED, "death"]].astype(float)
    table = study[list(_NUMBERS)].rename(columns=_NUMBERS).round(1)
    for code, (name, labels) in _LABELLED.items():
        table[name] = study[code].map(dict(enumerate(labels)))
    table[OUTCOME] = study["death"].astype(int)
    return table

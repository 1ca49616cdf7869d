"""All that is guessed of a column's role from its name."""

import re

from prognograph_core.timing.words import any_word, words_of

_IDENTIFIER_NAME = re.compile(
    r"(^|_)(ids?|pid|mrn|uuid|seqn|identifier)$"
    r"|(^|_)(patient|pat|pt|subject|u?subj|person|participant|record|case|encounter|visit|nhs)_?(id|nbr|nr|no|num|number|key)$"
    r"|(^|_)(hosp(ital)?|chart|study|unit|file|folder|account|admission|registry|ssn)_?(nbr|nr|no|num|number)$"
    r"|^(patient|subject|participant|ssn|nr)$|(^|_)(patient|subject|participant)_code$"
)
_PERSONAL_NAME = re.compile(
    r"^((patient|pat|pt|subject|participant|first|last|given|family|full|sur|fore|middle|maiden|nick)s?_?)*"
    r"(names?|initials)(_of_patient)?$|^(vor|nach)name$|^(pre)?nom$|^(nombre|apellidos?)$"
    r"|(^|_)(address|street|e_?mail|(tele)?phone|next_of_kin)(_?(no|number|\d))?$"
)
_FREE_TEXT_NAME = re.compile(r"(^|_)(comments?|notes?|remarks?|narrative|free_?text)$")
_SEX_NAME = re.compile(r"(^|_)(sex[eo]?|gender|male|female|geschlecht)($|_)")
_AGE_NAME = re.compile(r"(^|_)(age|alter|edad|birth|born)($|_)")
_SITE_NAME = re.compile(
    r"((study|recruiting)_)?(site|hospital|cent(er|re)|clinic|institution)(_(id|name|code))?"
)
_PERIOD_NAME = re.compile(
    r"(year|period|quarter)(_of_(admission|diagnosis|entry|surgery))?|(admission|diagnosis|entry|surgery)_year"
)
_DATE_NAME = re.compile(r"date(_|$)|(^|_)(dt|dob|datetime|timestamp)$")
_DEMOGRAPHIC_NAME = re.compile(r"(^|_)(age|sex|gender|male|female|race|ethnic[a-z]*)($|_)")
# In these, as in CDISC's CNSR, 1 often means that there was no event.
_EVENT_FREE_NAME = re.compile(r"cnsr|censor|alive|living|surviv|free(?![a-z])|^no[_ .]")
_TIME_UNITS = {"hours": "h", "days": "d", "weeks": "w", "months": "m", "mo": "m", "years": "y", "yrs": "y"}
_LENGTH_OF_TIME = any_word(
    "~time times hours days weeks months years yrs duration t tte fu fup follow_up aval t?stop exit lenfol "
    "survival (fu|os|pfs|dfs|rfs|surv|person|p)(days|mos?|months|years|yrs) followup~ ~zeit suivi seguimiento"
)
_ENDPOINT = any_word(
    r"to of in on at until last total len length mo person study obs~ risk contact seen overall surv~ "
    r"os pfs dfs rfs efs free event outcome death died dth cens~ end age relapse recurrence "
    r"progression failure disease dss efs vital status censor~ end since from diagnosis surgery \d"
)
_LATER_EVENT = any_word(
    "deaths? died dead deceased vital_status autopsy recur(rence|red)? relapsed? progress(ion|ed) "
    "(os|pfs|dfs|rfs|efs|dss)_(status|event) new_tumou?r_event (tumou?r|neoplasm)_status treatment_outcome"
)
_NO_LATER_EVENT = any_word(
    "score risk prob~ pred~ expected index history hist hx prior~ previous~ past family fam father mother "
    "parent~ baseline at_entry space fear"
)
_DIAGNOSIS = any_word("class classification diagnos[ie]s dx disease label condition")
_LAST_DATE = any_word(
    "last_(seen|contact|follow~|fu|known) (death|event|censor~|exit)_(date|dt) date_(of_)?death"
)
_ON_A_SCALE = "(age|time|t)?(at)?({})(age|time)?"  # which may be written with no spaces
_ENTRY = any_word(
    _ON_A_SCALE.format("entry|enter~|start|begin|enrol~|recruit~|diagnos~|baseline")
    + " time_[01] t_[01] age age_(in|dx)"
)
_EXIT = any_word(_ON_A_SCALE.format("exit|stop|end") + " time_2 t_2 age age_(out|death)")
_WEIGHT = any_word("(sampl~|survey|design|case|ip|p)_(weights?|wts?|wgt) ipw wt_(mec|int)")


def names_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(_words(name)) or names_person(name))


def names_site(name: str) -> bool:
    return bool(_SITE_NAME.fullmatch(_words(name)))


def names_period(name: str) -> bool:
    return bool(_PERIOD_NAME.fullmatch(_words(name)))


def names_date(name: str) -> bool:
    return bool(_DATE_NAME.search(_words(name)))


def names_person(name: str) -> bool:
    return bool(_PERSONAL_NAME.search(_words(name)))


def names_free_text(name: str) -> bool:
    return bool(_FREE_TEXT_NAME.search(_words(name)))


def names_sex(name: str) -> bool:
    return bool(_SEX_NAME.search(_words(name)))


def names_age(name: str) -> bool:
    return bool(_AGE_NAME.search(_words(name)))


def names_diagnosis(name: str) -> bool:
    return bool(_DIAGNOSIS.search(words_of(name)))


def names_later_event(name: str) -> bool:
    """
    >>> names_later_event("DFS_STATUS"), names_later_event("prior_relapse")
    (True, False)
    """
    return bool(_LATER_EVENT.search(words_of(name)) and not _NO_LATER_EVENT.search(words_of(name)))


def names_demographic(name: str) -> bool:
    return bool(_DEMOGRAPHIC_NAME.search(_words(name)))


def names_being_event_free(name: str) -> bool:
    return bool(_EVENT_FREE_NAME.search(name.lower()))


def names_follow_up(name: str, outcome: str = "") -> bool:
    """By a word for a length of time, with no others but those for an endpoint.

    >>> names_follow_up("OS_MONTHS"), names_follow_up("days_to_mi", "mi"), names_follow_up("years_smoking")
    (True, True, False)
    """
    words = words_of(name)
    rest = _ENDPOINT.sub("", _LENGTH_OF_TIME.sub("", words)).split()
    # A lone letter is an endpoint's, as in d.time.
    is_length = _LENGTH_OF_TIME.search(words) and all(
        len(word) == 1 or word in words_of(outcome).split() for word in rest
    )
    return bool(is_length or _LAST_DATE.search(words))


def names_entry(name: str, time: str) -> bool:
    """Whether the two sound like the ends of one stretch of follow-up.

    >>> names_entry("age_at_entry", "age_at_exit"), names_entry("baseline_ecog", "end")
    (True, False)
    >>> names_entry("age", "days")
    False
    """
    words = words_of(name)
    rest = _ENDPOINT.sub("", _LENGTH_OF_TIME.sub("", _ENTRY.sub("", words)))
    return bool(_ENTRY.search(words) and not rest.strip() and _EXIT.search(words_of(time)))


def names_sampling_weight(name: str) -> bool:
    return bool(_WEIGHT.search(words_of(name)))


def time_units_in(name: str) -> set[str]:
    return {_TIME_UNITS[word] for word in words_of(name).split() if word in _TIME_UNITS}


def _words(name: str) -> str:
    """PatientID and "patient id" both become patient_id."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")

"""Columns that nothing about the patient can cause: age, sex, ancestry, birth, calendar time and site.

A name counts only if all its other words leave the meaning alone. That is what keeps out gestational age, age
at death, a tumour's site and the white cell count, with no list of them.
"""

import re

from prognograph_core.columns.cells import level_key
from prognograph_core.columns.coding import Coding
from prognograph_core.columns.schema import Column
from prognograph_core.timing.words import any_word, words_of

_QUALIFIERS = any_word(r"""
    \d+ [a-z] patients? pat pt subj~ participant person respondent mother~ maternal father~ paternal parent~
    recipient donor child infant baby host demo~ dem dm at of in on the is was and or to than self reported
    stated recorded legal biologic~ assigned administrative current anchor approx~ calc~ derived final
    base_line bl entry index enrol~ inclusion incl recruit~ consent screening rand~ study trial survey
    interview exam~ visit wave cohort admission admit~ adm arrival presentation diagnos[ie]s diag dx initial
    pathologic~ surgery operation op procedure transplant~ scan icu hospital time start registration reg
    group~ grp gp cat~ class~ band~ bin~ range bracket~ decade~ quartiles? quintiles? tertiles? strat~ level
    code[ds]? cd id no nr num~ name label type value concept source desc~ text flag ind~ yn factor recoded?
    std z scaled cent(?:e?red) norm~ log sq~ over under above below gt ge lt le plus older younger
    pre pre_op~ operative sampl~ collect~ record data test treatment
""")
_AGE_WORDS = any_word(r"""
    age[ds]? age(?:yr|year|gr|cat|band|at|dx|diag|adm|base|bl|mo|c|n)~
    (?:pt|pat|patient|rid|base|a|m|f)age(?:yr)? years_old edad idade eta alter leeftijd alder wiek 年齢 年龄
""")
_AGE_UNITS = any_word("years? yrs? months? mos? days? ans anos jahre~ anni birthday last")
_SEX_WORDS = any_word(r"""
    sex[eon]? gender~ gendr (?:pt|pat|patient|ria|bio|birth)(?:sex|gender|gendr) sex(?:cd|male|female|m|f)
    (?:is)?(?:fe)?male (?:wo)?m[ae]n geschlecht geslacht sesso genero 性別 性别
""")
_RACE_WORDS = any_word(r"""
    race[ns]? racial race(?:th|eth|gr|cat|cd)~ ethn~ eth (?:pt|rid|a)(?:race?|reth|eth)(?:cat)? ancestry raza
    etnia hisp~ latin[oax] caucasian afam african_american
""")
_RACE_LEVELS = any_word(r"""
    white black asian african american indian alaska~ native hawaiian pacific islander indigenous aboriginal
    maori
""")
_RACE_QUALIFIERS = any_word("non not other mixed multi~ more one unknown origin background choice")
_BIRTH = any_word(r"""
    (?:year|yr|date|month|place|country|season)_(?:of_)?birth
    birth_(?:year|yr|date|month|place|country|cohort) yob dob brth(?:yr|dtc?) byear born days_to_birth
    blood_(?:group|type) abo
""")
_CALENDAR = any_word("year yr calendar season era jahr annee ano (?:dx|diag|adm|admit|op|study)(?:year|yr)")
_CALENDAR_PARTS = any_word("month quarter period date weekday day_of_week")
_EVENTS = any_word(r"""
    admission admit~ adm diagnos[ie]s dx enrol~ surgery entry inclusion recruit~ calendar rand~
""")
_SITE = any_word(r"""
    site(?:id|no|num|cd)? cent(?:er|re|ro)(?:id|no)? zentrum hospital(?:id)? hosp_?id clinic institution inst
    facility country region
""")
_SITE_QUALIFIERS = any_word("treating recruiting clinical medical geographic~ residence")
_ANATOMY = any_word(r"""
    left right upper lower anterior posterior proximal distal head neck trunk limb arm leg extremit~ lung
    colon rect(?:um|al) breast liver skin bone brain oral tongue lar[yi]n~ ~pharyn~ stomach abdom~ chest urin~
    blood femoral radial jugular subclavian lobe pelvi~ spine hip knee
""")
_SEXES = ({"male", "female"}, {"man", "woman"}, {"men", "women"}, {"boy", "girl"})
_MAX_SEXES = 5
_YEARS = ((1850, 2200), (59, 100))


def is_exogenous(column: Column, coding: Coding) -> bool:
    words = words_of(column.name)
    levels = [words_of(level) for level in column.levels]
    is_flag = len(coding.levels) == 2
    if any(sexes <= set(map(level_key, column.levels)) for sexes in _SEXES):
        return True
    if sum(bool(_RACE_LEVELS.search(level)) for level in levels) > 2:
        return True
    if _means(words, _SEX_WORDS, any_word("birth identity")):
        return 0 < len(coding.levels) <= _MAX_SEXES
    if _means(words, _SITE, _SITE_QUALIFIERS):
        # A flag called "hospital" says who was admitted, and "hospital time" is a stay.
        is_place = column.kind != "boolean" or words.startswith(("site", "cent", "region", "country"))
        is_code = bool(coding.levels or coding.is_whole) and not re.search(
            r"\b(time|adm|no of|num of)", words
        )
        return is_place and is_code and not any(map(_ANATOMY.search, levels))
    if _means(words, _CALENDAR, _CALENDAR_PARTS):
        low = min(coding.levels) if coding.levels else coding.low
        return bool(coding.levels) or any(a < low < b for a, b in _YEARS) or bool(_EVENTS.search(words))
    return (
        _means(words, _AGE_WORDS, _AGE_UNITS)
        or _means(words, _RACE_WORDS, _RACE_LEVELS, _RACE_QUALIFIERS)
        or (is_flag and _means(words, _RACE_LEVELS, _RACE_QUALIFIERS))
        or _means(words, _BIRTH)
        or (_means(words, _CALENDAR_PARTS) and bool(_EVENTS.search(words)))
    )


def _means(words: str, key: re.Pattern[str], *harmless: re.Pattern[str]) -> bool:
    rest, found = key.subn("", words)
    for pattern in (*harmless, _QUALIFIERS):
        rest = pattern.sub("", rest)
    return bool(found) and not rest.strip()

"""The clinical words that place a column in a patient's course.

A word is here only if it means one time in nearly every table. A stroke may be history or an outcome, and a
drug may come before or after a test, so such words get a wide stage, which claims little.
"""

import re
from collections.abc import Mapping

from prognograph_core.columns.coding import Coding
from prognograph_core.columns.schema import Column
from prognograph_core.timing.assumptions import Stage
from prognograph_core.timing.words import any_word

CHANGE = any_word(r"""
    change[ds]? chg delta diff difference gain loss reduction increase decrease response [6-9]\d\s[6-9]\d
""")
FORECAST = any_word("risk prob~ pred(?:icted|iction)? expected estimated prognos~")
_FAMILY = any_word("fam family familial fam(?:ily)?(?:hist|hx)~ fh fhx parental pedigree")
_PAST = any_word(r"""
    history hist hx pmhx? mh prior~ previous~ prev(?!ent|ot)~ past former ever pre_exist~ premorbid lifetime
    (?:last|preceding)_\d*_(?:years?|months?|yrs?|mo|m|y)
""")
_DEATH = any_word(r"""
    deaths? died dead deceased mortality mort expired? vital_status (?:hosp|icu)(?:dead|death|mort)
""")
_ENDING = any_word(r"""
    outcome los (?:icu|hosp|s)los length_of_(?:\w+_)?stay stay time_in_hospital discharge~
    follow_up_(?:time|days) fu_time lenfol survival surviv(?:ed|or) alive censor~ cnsr
    (?:os|pfs|dfs|rfs)_(?:time|status|months|days) charges costs?
""")
_LATER_EVENT = any_word("recur(?:rence|red)? relapsed? readmi~ rehosp~ progression progressed")
_INCIDENT = any_word("incident new subsequent future")
_SCHOOL = any_word(r"edu educ~ school~ (?:no|highest|university|college)_degree apoe~ genotype rs_\d+")
_HEIGHT = any_word("height ht hgt stature (?:bmx|body)ht")
_WEIGHT = any_word("weight wt wgt (?:bmx|body)(?:wt|weight) wtkg")
_BUILD = any_word("bmi bmxbmi body_mass bsa body_surface waist obes~ overweight")
_NEWBORN = any_word("birth fetal foetal newborn neonat~ infant baby gestation~ placenta~")
_HABITS = any_word(r"""
    smok~ (?:current|non|ex)smok~ smk~ tobacco cig~ pack_(?:years?|yrs?) alcohol~ etoh drink~ iv_drug~
    drug_use income marital married employ~ occupation insurance depriv~ imd townsend ses socio~ meno
    menopaus~ menostat~ (?:pre|post)_menopaus~ parity gravid~ pregnancies physical_activity comorbid~ num_co
    charlson cci elixhauser
""")
_EXERCISE = re.compile(r"(physical(ly)? )?(exercise|activity|active)( (level|freq\w*|hours|minutes))?")
_CHRONIC = any_word(r"""
    diabet~ diab dia dm t_[12]_dm? hypertens~ htn hbp high_(?:blood_pressure|bp|chol~) hyperlip~ dyslip~
    hyperchol~ copd asthma bronch(?:itis)? emphysema dementia ckd chronic cirrhosis h(?:a)?emophil~ arthritis
    osteoporosis epilep~ parkinson~ pvd
""")
_DIAGNOSES = any_word("cvd cad chd ihd ascvd cancer malignan~ stroke cva tia chf heart_failure af afib hiv")
_DRUGS = any_word(r"""
    drugs? medic(?:ation|ine)s? meds? (?:bp|hbp|diabetes)meds? dose dosage aspirin statins? insulin metformin
    steroids? anticoag~ antihypert~ blockers? diuretics? antibiotics? therapy treated treatment rx
""")
_TREATMENT = any_word(r"""
    chemo~ radiotherapy radiation_(?:therapy|treatment) adjuvant hormon(?:al)?_(?:therapy|treatment) hor_th
    hormon endocrine_therapy immunotherapy thrombolys~ placebo
""")
_ARM = re.compile(
    r"((study|trial|assigned|planned|actual|randomi[sz]ed) )?"
    r"(arms?|armcd|actarm|treat|treatment|trt|tx|rx|intervention|allocation|randomi[sz](ed|ation))"
    r"( (arm|group|grp|assigned|assignment|code|\d+( [pa]n?)?))?"
)
_TUMOUR = any_word(r"""
    tumou?r_(?:size|grade|stage|diameter) t_size t_grade size grade grading stage tnm p?nodes? histolog~
    differentiation gleason breslow er pgr her_2 (?:o?estrogen|progesterone)_receptor~ estrec progrec
""")
_SYSTOLIC = any_word("sbp sys_bp syst_bp bp_sys~ systol~")
_DIASTOLIC = any_word("dbp dias?t?_bp bp_dia~ diastol~")
_CREATININE = any_word("crea creat creatinine? scr")
_VITALS = any_word(r"""
    bp ~bps? pressure map mean_bp hr hrt heart_rate pulse resp respiratory_rate resp_rate rr temp temperature
    s[pa]o_2 saturation pa_o_2 pa_co_2 pafi ph fev~ fvc lvef ejection_fraction
""")
_LABORATORY = any_word(r"""
    glucose gluc? hb_a_1_c a_1_c chol cholest~ tot_chol hdl ldl trig~ e_gfr gfr bun urea sodium sod potassium
    calcium chloride bicarb~ lactate alb albumin bili~ alt ast alp ggt ldh crp esr troponin~ bnp ferritin inr
    wbc~ wblc white_(?:blood_)?cell~ leu[ck]ocyt~ neutrophil~ lymphocyt~ platelets? plt h(?:a)?emoglobin hgb
    hb h(?:a)?ematocrit hct cd_4 viral_load psa tsh serum plasma
""")
_FINDINGS = any_word(r"""
    killip nyha gcs glasgow s?coma ecog karnof~ performance_status ~ecg ekg st_(?:elev|depr)~ ste chest_pain
    dyspn~ fever symptoms? (?:o)?edema
""")
_SEVERITY = any_word("q?sofa apache saps aps oasis news mews meld curb child_pugh")
_NOT_MEASURED = any_word("target goal cause reason type count_of number_of")
# By name alone: each is worked out from those of its parts that the table has.
_FORMULAS = (
    (any_word("bmi bmxbmi body_mass bsa body_surface"), (_HEIGHT, _WEIGHT)),
    (any_word("obes~ overweight"), (any_word("bmi body_mass"), _WEIGHT)),
    (any_word("e_gfr gfr cr_cl clearance"), (_CREATININE,)),
    (any_word("map mean_bp mean_arterial pulse_pressure"), (_SYSTOLIC, _DIASTOLIC)),
    (any_word("charlson cci elixhauser num_co comorbidit~"), (_CHRONIC, _DIAGNOSES)),
    (_SEVERITY, (_VITALS, _SYSTOLIC, _DIASTOLIC, _CREATININE, _LABORATORY, _FINDINGS)),
)
_DERIVED = any_word("score total tot sum index idx ratio mean avg average composite count pp")
# In centimetres, metres and inches. A child's height is a measurement like any other.
_ADULT_HEIGHTS = ((145, 200), (1.45, 2), (57, 76))


def stage_of(words: str, column: Column, coding: Coding) -> Stage:
    """`words` is the name, less any mark of time. The first rule that fits decides."""
    is_quantity = column.kind == "number" and len(coding.levels) != 2
    is_graded = bool(coding.levels)
    if _FAMILY.search(words) and not re.search("income|size|support", words):
        return Stage.EARLY_LIFE
    if _PAST.search(words):
        return Stage.PAST
    if FORECAST.search(words) and not _LABORATORY.search(words):
        return Stage.UNKNOWN
    if _DEATH.search(words):
        return Stage.DEATH if is_graded else Stage.ENDING
    if _ENDING.search(words):
        return Stage.ENDING
    if _LATER_EVENT.search(words):
        return Stage.FOLLOW_UP
    if (
        any(pattern.search(words) for pattern in (CHANGE, _NEWBORN, _INCIDENT, _NOT_MEASURED))
        or "age" in words.split()
    ):
        return Stage.UNKNOWN
    is_adult = any(low < coding.centre < high for low, high in _ADULT_HEIGHTS)
    if _SCHOOL.search(words) or (_HEIGHT.search(words) and is_quantity and is_adult):
        return Stage.EARLY_LIFE
    if _ARM.fullmatch(words) or _TREATMENT.search(words):
        return Stage.UP_TO_TREATMENT if "neo" in words or not is_graded else Stage.TREATMENT
    if _DRUGS.search(words) and not _HABITS.search(words):
        return Stage.UP_TO_TREATMENT
    if _HABITS.search(words) or _EXERCISE.fullmatch(words) or (_CHRONIC.search(words) and is_graded):
        return Stage.BACKGROUND
    if _TUMOUR.search(words) and not re.search("house|family|visit|admi|hospital|bed", words):
        return Stage.BASELINE
    if _FINDINGS.search(words) or _SEVERITY.search(words):
        return Stage.MEASUREMENT
    if any(pattern.search(words) for pattern in (_VITALS, _SYSTOLIC, _DIASTOLIC, _CREATININE, _LABORATORY)):
        # As a flag, "hrt" is hormone replacement and "resp" a response.
        return Stage.MEASUREMENT if is_quantity or len(words) > 4 else Stage.UNKNOWN
    if _WEIGHT.search(words) or _BUILD.search(words) or _DIAGNOSES.search(words):
        return Stage.UP_TO_TREATMENT
    return Stage.UNKNOWN


def names_derived(words: str) -> bool:
    return any(pattern.search(words) for pattern in (_DERIVED, CHANGE, FORECAST, *(f for f, _ in _FORMULAS)))


def named_parts(name: str, alongside: Mapping[str, str], stages: Mapping[str, Stage]) -> tuple[str, ...]:
    """`alongside` has the words of the columns of its visit, and its own."""
    for formula, parts in _FORMULAS:
        if formula.search(alongside[name]):
            return tuple(
                other
                for other, words in alongside.items()
                if stages[other].span[0] <= stages[name].span[1]
                and stages[other] != Stage.UNKNOWN
                and not formula.search(words)
                and any(part.search(words) for part in parts)
            )
    return ()

"""The report: its verdict, and the page in a real browser."""

import re
from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import prognograph as pg
from patients import cohort_of, make_patients, quick
from prognograph_trainer.cohort import Study, build_cohort
from prognograph_trainer.evaluation import evaluate
from prognograph_trainer.pipeline import train
from prognograph_trainer.report.verdict import verdict_on
from prognograph_trainer.simulate import simulate, simulate_years
from tools import tool

pytestmark = pytest.mark.usefixtures("few_resamples")

PRINTED_WIDTH = 688  # A4 within its margins, in CSS pixels
HOSTILE = "</svg><script>window.broken=1</script><img src=//x onerror='window.broken=1'> & {{ 7*7 }}"


@pytest.fixture(scope="module")
def browser():
    chromium = tool("chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page, which must fetch nothing and log no error."""
    page, troubles = browser.new_page(viewport={"width": 1100, "height": 800}), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))

    def opened(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    page.close()
    assert not troubles


def test_the_whole_page_with_hostile_names(show):
    table = simulate_years(500, 3, 0.2, seed=0).table.rename(columns={"age": HOSTILE})
    table["ward"] = table["ward"].replace({"renal": HOSTILE})
    table.loc[0, "weight"] = 187.654
    study = Study(time="days", horizon=365, year="year", subgroups=["ward"])
    bundle = train(build_cohort(table, "died", study=study), quick(baselines=("linear",), thresholds=(0.3,)))
    page = show(bundle.report)

    assert page.evaluate("[window.broken, document.scripts.length, document.images.length]") == [None, 0, 0]
    assert page.locator("#verdict").bounding_box()["y"] < 200 and "187.6" not in page.inner_text("body")
    titles = page.locator(".chart h4").all_inner_texts()
    assert titles[:5] == ["ROC curve", "Calibration", "Decision curve", "Risk over time", HOSTILE]
    assert titles[-1] == "The weight κ"
    manifest = bundle.manifest
    shown = {
        "verdict": manifest.metrics["auc"],
        "cohort": "patients were lost before the horizon",
        "performance": manifest.differences["linear"]["log_loss"],
        "years": manifest.forward.years[2022]["auc"],
        "subgroups": f"ward: {HOSTILE}",
        "inputs": HOSTILE,
        "graph": "unmeasured common cause",
    }
    for section, text in shown.items():
        assert str(text) in page.inner_text(f"#{section}")
    assert str(manifest.calibration["p_1"]["slope"]) in page.inner_text("#performance")
    assert next(iter(manifest.importance)) == HOSTILE and manifest.importance["weight"].estimate < 0.01
    near, whole = (svg.locator(".node").count() for svg in page.locator("#graph svg").all())
    assert (near, whole) == (len(bundle.graph.related("markov_blanket", "died")) + 1, len(bundle.graph.nodes))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    model = pg.Model(bundle)
    others = simulate_years(300, 2, 0, seed=1).table.rename(columns={"age": HOSTILE})
    pages = [
        model.report,
        model.validate(others, compare=HOSTILE).report,
        model.explain(table[1:2], label=HOSTILE),
    ]
    page.emulate_media(media="print")
    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 800})
    for report in pages:
        show(report.html)
        assert page.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, PRINTED_WIDTH]
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1


def test_a_patients_page_adds_up_to_the_prediction(trained, model_name, patient, show):
    model = pg.Model(trained[model_name].bundle)
    text = show(model.explain(patient).html).inner_text("body")
    found = model.predictions(patient, contributions=True)
    output = "p_1" if "p_1" in found.columns else max(found.explanations, key=lambda name: found[name][0])
    factor = 1 if output == "prediction" else 100
    changes = [
        float(size) * (1 if way == "raises" else -1)
        for way, size in re.findall(r"(raises|lowers) it by ([\d.e-]+)", text)
    ]
    assert sum(changes) == pytest.approx(
        factor * (found[output][0] - found.explanations[output].baseline), abs=0.3
    )
    assert "not counted: marker" in text and "Far outside" not in text
    with pytest.raises(pg.InputError, match="one patient, not 2"):
        model.explain([patient, patient])
    assert "Far outside what the model has seen: age" in model.explain(patient | {"age": 710}).html


def test_every_kind_of_outcome_gets_its_charts(trained, model_name, show):
    page = show(trained[model_name].bundle.report)
    assert (
        page.locator("#performance .chart").count()
        == {"died": 3, "grade": 9, "stay": 1}[model_name.split("-")[1]]
    )
    assert page.locator("#inputs .chart").count() >= 3
    assert "nan" not in page.inner_text("body").lower().split()


def test_fifty_nodes_are_readable(show):
    graph = simulate("linear", 10, 50, seed=1).graph()
    names = {
        name: f"{name}_{['sex', 'Systolic_BP', 'creatinine', 'WHO'][n % 4]}"
        for n, name in enumerate(graph.nodes)
    }
    edges = tuple(
        e.model_copy(update={"source": names[e.source], "target": names[e.target]}) for e in graph.edges
    )
    page = show(graph.model_copy(update={"nodes": tuple(names.values()), "edges": edges}).to_svg())
    sides = "all => all.map(e => e.getBoundingClientRect()).map(r => [r.left, r.top, r.right, r.bottom])"
    boxes, labels = (np.array(page.eval_on_selector_all(f".node {part}", sides)) for part in ("rect", "text"))
    assert len(boxes) == 50 and boxes[:, 2].max() < 1100 and (labels[:, 3] - labels[:, 1]).min() >= 12
    assert (labels[:, :2] >= boxes[:, :2]).all() and (labels[:, 2:] <= boxes[:, 2:]).all()
    assert all((a[2:] <= b[:2]).any() or (b[2:] <= a[:2]).any() for a, b in combinations(boxes, 2))
    through_a_node = """() => [...document.querySelectorAll('.edge path:first-of-type')].filter(path =>
        [...Array(99).keys()].map(k => path.getPointAtLength(path.getTotalLength() * (k + 1) / 100)).some(p =>
            [...document.querySelectorAll('rect')].some(box => box.isPointInFill(p)))).length"""
    assert page.evaluate(through_a_node) == 0
    page.hover(".node.n49")
    faded = page.eval_on_selector_all(
        ".edge", "all => all.filter(e => getComputedStyle(e).opacity < 0.2).length"
    )
    assert faded == len(edges) - len(graph.related("parents", "y"))


@pytest.mark.parametrize(
    ("rows", "ours", "theirs", "tone", "words"),
    [
        (2000, 1, 0.3, "good", "predicts better than “linear”."),
        (2000, 1, 1, "fair", "not clearly better or worse than “linear”"),
        (2000, 0.3, 1, "poor", "The baseline “linear” predicts better"),
        (2000, 0, 0, "poor", "not been shown to predict better than chance"),
        (80, 1, 0.3, "poor", "Too few"),
        (2000, 1.6, 0.1, "fair", "Mind the cautions"),
    ],
)
def test_the_verdict(rows, ours, theirs, tone, words):
    """Each model's log odds are that multiple of the true ones."""
    random, table = np.random.default_rng(0), make_patients(rows)
    logits = (table["age"].to_numpy() - 60) / 10
    cohort = cohort_of(table.assign(died=logits + random.logistic(size=rows) > 0))
    risks = [1 / (1 + np.exp(np.outer(scale * logits, [1, -1]))) for scale in (ours, theirs)]
    verdict = verdict_on(evaluate(cohort.outcome.with_sample(folds=10), risks[0], {"linear": risks[1]}))
    assert verdict.tone == tone and words in verdict.headline


@pytest.mark.usefixtures("short_training")
def test_results_draw_themselves_in_a_notebook_and_leave_its_style_alone(show):
    table, others = (
        make_patients(seed=seed)[["age", "smoker", "died"]].rename(columns={"died": HOSTILE})
        for seed in (0, 1)
    )
    model = pg.fit(table, HOSTILE, folds=3, kappa=0.5, baselines="none")
    pages = [model.report, model.validate(others), pg.effect(table, "smoker", HOSTILE, adjust="age")]
    cells = [model._repr_html_(), model.graph._repr_svg_(), *(page._repr_html_() for page in pages)]
    notebook = show("<!doctype html><meta charset=utf-8><body>" + "".join(cells))
    assert notebook.evaluate("[window.broken, getComputedStyle(document.body).maxWidth]") == [None, "none"]
    assert notebook.locator("svg .node").count() == 6 and str(model.metrics["auc"]) in notebook.inner_text(
        "ul"
    )
    assert [HOSTILE in frame.inner_text("h1") for frame in notebook.frames[1:]] == [True] * 3

"""The experiments of Bromley et al. 1993: architectures, features, pen-up points and 100 dpi."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sigverify.evaluation import Kind, Outcome, Protocol, Visit, Writer, folds, summarise
from sigverify.evaluation.corpora import judgeable
from sigverify.evaluation.degradations import at_dpi
from sigverify.evaluation.metrics import eer
from sigverify.ink.signature import require_dynamics
from sigverify.research.experiments.findings import Figures, Findings
from sigverify.research.training import Report
from sigverify.research.training.trainers import trainer
from sigverify.verifiers.bromley import MODELLED
from sigverify.verifiers.bromley_features import WITH_POSITION

PAPERS_BEST = 95.5
_VARIANCE = 1.0
"""Any will do that is the same for all folds, whose scores are pooled."""
_COLUMNS = [
    "Later visit: skilled EER",
    "Later visit: random EER",
    "One visit, six references: skilled EER",
    "One visit: accepted, 80% caught",
]


def run(writers: Sequence[Writer], *, draws: int, seed: int, progress: Report) -> Findings:
    trainer("bromley-1")  # Says so if the train extra is missing.
    from sigverify.research.training.bromley import Recipe, cosine_loss

    writers = judgeable(writers, "the 1993 networks")
    coarse = [writer.map(lambda ink: at_dpi(require_dynamics(ink), 100)) for writer in writers]
    networks: dict[str, tuple[int, Sequence[Writer], dict[str, Any]]] = {
        "Architecture 1": (1, writers, {}),
        "Architecture 2": (2, writers, {}),
        "2, pen-up points kept": (2, writers, {"pen_up": True}),
        "2, position for acceleration": (2, writers, {"feature_names": WITH_POSITION}),
        "2, at 100 dpi": (2, coarse, {}),
        "2, the paper's cosine targets": (2, writers, {"loss": cosine_loss}),
    }
    rows: dict[str, list[float | None]] = {}
    for done, (title, (architecture, corpus, changes)) in enumerate(networks.items()):
        progress(title, done, len(networks))
        recipe = replace(Recipe.usual(architecture, seed), **changes)
        later = same = Outcome()
        for training, tested in folds(corpus):
            trained = recipe.fit(training)
            later += trained.outcome(tested, _VARIANCE, Protocol(draws=draws, seed=seed))
            one_visit = [replace(writer, later=()) for writer in tested]
            same += trained.outcome(
                one_visit, _VARIANCE, Protocol(Visit.ANY, MODELLED, draws, seed)
            )
        rows[title] = [
            eer(later),
            eer(later, Kind.RANDOM),
            eer(same),
            summarise(same).accepted_at_80_caught,
        ]
    rows["The paper's best, on its own corpus"] = [None, None, None, PAPERS_BEST]
    return Findings("Bromley et al. 1993", [Figures("Percent, pooled over folds", _COLUMNS, rows)])

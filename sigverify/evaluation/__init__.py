"""Measures verifiers: corpora, protocols, degradations, metrics and reports."""

from sigverify.evaluation.corpora import Writer, folds, read_corpus, trained_on
from sigverify.evaluation.metrics import Summary, equal_error_rate, summarise
from sigverify.evaluation.protocols import (
    Kind,
    Outcome,
    Protocol,
    Visit,
    evaluate,
    evaluate_scorer,
)

__all__ = [
    "Kind",
    "Outcome",
    "Protocol",
    "Summary",
    "Visit",
    "Writer",
    "equal_error_rate",
    "evaluate",
    "evaluate_scorer",
    "folds",
    "read_corpus",
    "summarise",
    "trained_on",
]

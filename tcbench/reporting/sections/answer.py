"""Which model to ship: the answers to a budget, and a form to try others."""

from tcbench.reporting.budget import Budget, answers, candidates, ties
from tcbench.reporting.results import Results
from tcbench.reporting.section import Section


def build(results: Results, budget: Budget) -> Section:
    lists = [candidates(results, device) for device in results.devices]
    return Section(
        "Answer",
        "Which model to ship",
        "Chosen by mean accuracy on the validation clips, so that the choice does not flatter "
        "the test accuracy shown.",
        template="answer.j2",
        values={
            "answers": answers(results, budget),
            "candidates": lists or [candidates(results, None)],
            "ties": {model: ties(results, model) for model in results.models},
        },
    )

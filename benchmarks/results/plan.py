"""What is trained for the results page."""

from typing import NamedTuple

LITE = "tc-resnet-lite"
WITH_LITE_RECIPE = "tc-resnet8-lite-recipe"
SHORT_STEPS = 6_000


class Planned(NamedTuple):
    name: str
    model: str
    seeds: int
    steps: int | None = None  # None is the recipe's own length
    recipe: str | None = None


def _short(seeds: int, *models: str) -> list[Planned]:
    return [Planned(model, model, seeds, SHORT_STEPS) for model in models]


# The better of these on validation clips is what tc-resnet-lite is compared with.
BASELINES = (*_short(15, "tc-resnet8"), Planned("tc-resnet8-30k", "tc-resnet8", 15))
PLAN = (
    *BASELINES,
    Planned(LITE, LITE, 15),
    Planned(WITH_LITE_RECIPE, "tc-resnet8", 3, recipe=LITE),
    *_short(5, "tc-resnet8-1.5", "tc-resnet14", "tc-resnet14-1.5"),
    *_short(3, "cnn-2", "tenet6-narrow", "ds-cnn-s", "2d-resnet8-pool", "bc-resnet-1"),
)

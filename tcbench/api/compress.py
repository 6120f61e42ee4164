"""A trained run in, a compressed run out."""

import logging
from pathlib import Path
from typing import Literal

from deploy.compress.job import run_job
from deploy.compress.method import Compression
from deploy.own_corpus import own_dataset, with_own_negatives
from deploy.records import sha256
from tcresnet.errors import InputError
from tcresnet.evaluation.summary import ModelSummary, summarise
from tcresnet.training.jobs import Entry, Job
from tcresnet.training.runs import MODEL, open_run

log = logging.getLogger(__name__)


def compress(
    run: str | Path,
    out: str | Path,
    *,
    method: Literal["qat", "prune", "cluster"],
    sparsity: int | None = None,
    clusters: int | None = None,
    steps: int | None = None,
    data: str | Path | None = None,
    negatives: str | Path | None = None,
    trust: str | None = None,
) -> ModelSummary:
    """Fine-tune a run under compression into `out/<model>-<method>/seed-NN`, a run like any other.

    `sparsity` is the percentage that "prune" zeroes (50); `clusters` is how many values "cluster"
    leaves in each kernel (16). `steps` defaults to a tenth of the run's. `data` and `negatives` are
    where the run's audio has moved to, and `trust` names the module of a user's own model.
    """
    amounts = {"sparsity": sparsity, "clusters": clusters}
    amounts = {key: value for key, value in amounts.items() if value is not None}
    compression = Compression.parse({"method": method, **amounts}, source="compress")
    for option, owner in (("sparsity", "prune"), ("clusters", "cluster")):
        if option in amounts and method != owner:
            raise InputError(f"--{option} is only for --method {owner}.")

    parent = open_run(Path(run))
    record = parent.record
    module = record.experiment.own_module
    if module and module != (trust or "").partition(":")[0]:
        raise InputError(
            f"{parent.folder} is built by the module {module!r:.80}. If you have that module and "
            "trust it, name it with --trust MODULE."
        )
    recipe = compression.recipe(record.experiment, steps)
    dataset = own_dataset(parent, Path(data) if data else None)
    dataset = with_own_negatives(dataset, parent, Path(negatives) if negatives else None)
    experiment = record.experiment.replace(recipe=recipe, parent=sha256(parent.folder / MODEL))
    entry = Entry(f"{record.name}-{compression.suffix}", experiment, dataset, parent)
    log.info(
        "%s: %d steps from seed %d, which has %.2f%% on validation and %.2f%% on test.",
        *(entry.name, experiment.steps, record.seed),
        *(record.validation_accuracy, record.test_accuracy),
    )
    job = Job(entry, record.seed, Path(out).absolute())
    rate = run_job(job, compression)
    return summarise(job.folder.parent, [job.seed]).replace(clips_per_second=rate)

"""Fine-tuning against training from scratch, with 20 clips for each of two new words.

    python -m benchmarks.fine_tuning FSDD RUN

Two speakers give the 20 clips, of which 4 are for validation. The other four speakers are the test.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import tcbench

WORDS = ("5", "9")
KNOWN_SPEAKERS = ("george", "jackson")
TRAINING_TAKES, TAKES = 8, 10


def main(fsdd: Path, run: Path) -> None:
    rows = ["path,label,speaker,split"]
    for file in sorted(fsdd.resolve().glob("*.wav")):
        word, speaker, take = file.stem.split("_")
        is_known = speaker in KNOWN_SPEAKERS
        if word in WORDS and (not is_known or int(take) < TAKES):
            split = "train" if int(take) < TRAINING_TAKES else "validation"
            rows.append(f"{file},{word},{speaker},{split if is_known else 'test'}")
    with TemporaryDirectory() as folder:
        table, out = Path(folder, "clips.csv"), Path(folder, "out")
        table.write_text("\n".join(rows))
        for name, parent in {"scratch": None, "fine-tuned": run}.items():
            (result,) = tcbench.train(table, out, seeds=5, name=name, from_run=parent)
            print(name, f"{result.accuracy:.1f} ± {result.accuracy_std:.1f}%", result.accuracies)
        print(result.test_clips, "test examples;", result.steps, "steps")
        print(tcbench.report(out).comparisons[0])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

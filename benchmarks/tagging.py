"""Chunking CoNLL-2000, against CRFsuite and sklearn-crfsuite.

pip install sklearn-crfsuite
python benchmarks/tagging.py [SHARED]
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sklearn_crfsuite
from shared_folder import parse_arguments
from structured import number, peer
from timing import added_memory, race

import crfkit
from crfkit import crfsuite


def training(path: Path, threads: int = 2) -> Callable[[], Any]:
    return partial(crfkit.Tagger("chunking", n_jobs=threads).fit, path)


def main() -> None:
    shared = parse_arguments(argparse.ArgumentParser(description=__doc__)).shared
    from chain import chunk_features
    from problems import conll

    train, test = (shared / f"data/discrete/conll2000/{part}.txt.gz" for part in ("train", "test"))
    output = peer(sys.executable, shared, "chain.py", "conll")
    theirs, ready = number(output, "train # s"), number(output, "ItemSequence #")
    print(
        f"CRFsuite: {theirs} s, objective {number(output, 'loss # s/')}, F1 {number(output, 'F1 #')}, ",
        end="",
    )
    print(f"peak {number(output, 'peak # MB')} MB, {ready:.0f} tokens/s from ready features")
    times, (tagger, _) = race([training(train, 1), training(train, 2)], 1)
    print(
        *(f"{seconds:.1f} s, {theirs / seconds:.1f}×;" for seconds in times),
        f"objective {tagger.objective_:.2f},",
        end=" ",
    )
    print(
        f"F1 {tagger.evaluate(test)['f1']:.4f}, {added_memory(training, train) / 1e6:.0f} MB more at the peak"
    )

    sentences = conll("test")
    tokens = sum(map(len, sentences))
    for name, text in ("file", test), ("columns", sentences):
        (seconds,), _ = race([partial(tagger.predict, text)], 5)
        print(
            f"from the {name}, one thread: {tokens / seconds:.0f} tokens/s, {tokens / seconds / ready:.1f}×"
        )
    X = [
        [dict(each.partition("=")[::2] for each in token) for token in chunk_features(sentence)]
        for sentence in sentences
    ]
    y = [[token[2] for token in sentence] for sentence in sentences]
    models = sklearn_crfsuite.CRF(max_iterations=10), crfsuite.CRF(max_iterations=10, n_jobs=1)
    (slow, quick), _ = race([partial(model.fit(X, y).predict, X) for model in models], 3)
    print(f"from dicts: {tokens / quick:.0f} tokens/s against {tokens / slow:.0f}, {slow / quick:.1f}×")


if __name__ == "__main__":
    main()

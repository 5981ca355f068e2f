"""Trains the notes filter on the model-written sentences beside this file, and writes its weights into the package.

python training/notes/train.py            train on everything
python training/notes/train.py --check    report on sentences left out of training, and write nothing
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tiered_memory.language import notes
from tiered_memory.language.notes.features import SLOTS, slots

HERE = Path(__file__).parent
WEIGHTS = Path(notes.__file__).with_name("weights.npz")
LABELS = (*notes.KINDS, "none")
NONE = LABELS.index("none")
STEPS, RATE, MOMENTUM, DECAY = 150, 200.0, 0.9, 3e-6
VARIANTS, JUMBLES = 1, 1
IDLE_WEIGHT = 2.0
"""Idle sentences are far commoner in real talk than in the data."""
FOLDS = 5

# What people put around a sentence of any kind. Adding it to all kinds teaches the filter to look past it.
OPENERS = {
    "en": "btw|oh and|also|ok so|fyi|hey|um|well|yeah|so|and|right,|oh,|one more thing,|thanks,|anyway|honestly|ugh",
    "zh": "对了|还有|哦对|那个|嗯|话说|顺便说一句|另外|哎|好的|跟你说|唉|谢谢",
}
CLOSERS = {"en": ".|.|!| lol| tbh| btw|, ok| thanks|...| haha", "zh": "。|。|！|哈|啊|哦|呀|，谢谢|嘛"}
JOINTS = {"en": (", ", " ", " - ", ", and ", " so "), "zh": ("，", " ", "，")}


class Example(NamedTuple):
    text: str
    label: int
    language: str


def examples() -> list[Example]:
    return [
        Example(line, LABELS.index(path.stem), path.parent.name)
        for path in sorted(HERE.glob("*/*.txt"))
        for line in path.read_text(encoding="utf-8").splitlines()
    ]


def varied(written: Sequence[Example]) -> Iterator[Example]:
    """Each as written, and as it might be typed: with an opener, a closer, or run together with idle words."""
    chance = random.Random(0)
    idle = {language: [e.text for e in written if e.language == language and e.label == NONE] for language in JOINTS}
    for example in written:
        yield example
        language = example.language
        for _ in range(VARIANTS):
            pieces = [example.text.rstrip(".")]
            if chance.random() < 0.3:
                pieces.insert(chance.randrange(2), chance.choice(idle[language]))
            text = chance.choice(JOINTS[language]).join(pieces)
            if chance.random() < 0.4:
                text = f"{chance.choice(OPENERS[language].split('|'))} {text}"
            if chance.random() < 0.5:
                text += chance.choice(CLOSERS[language].split("|"))
            yield example._replace(text=text.replace("'", "") if chance.random() < 0.2 else text)


def jumbled(written: Sequence[Example]) -> Iterator[Example]:
    """Idle sentences with stray words of any kind in them, which teach that one telling word proves nothing."""
    chance = random.Random(0)
    for language, space in (("en", " "), ("zh", "")):
        texts = [
            (each.text.split() if space else list(each.text), each.label)
            for each in written
            if each.language == language
        ]
        words = [word for pieces, _ in texts for word in pieces]
        for pieces in [pieces for pieces, label in texts if label == NONE] * JUMBLES:
            mixed = [chance.choice(words) if chance.random() < 0.3 else piece for piece in pieces]
            mixed += chance.choices(words, k=chance.randrange(8))
            yield Example(space.join(mixed), NONE, language)


class Matrix:
    """Sentences by features, sparse."""

    def __init__(self, texts: Sequence[str]) -> None:
        found = [slots(text) for text in texts]
        sizes = [len(each) for each in found]
        self.columns = np.concatenate(found)
        self.rows = np.repeat(np.arange(len(found)), sizes)
        self.scales = np.array([notes.scale(size) for size in sizes])

    def chances(self, weights: np.ndarray) -> np.ndarray:
        evidence = np.array([np.bincount(self.rows, each[self.columns]) for each in weights]) * self.scales
        odds = np.exp(evidence - evidence.max(axis=0))
        return odds / odds.sum(axis=0)

    def gradient(self, errors: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.columns, each[self.rows], SLOTS) for each in errors * self.scales])


def train(written: Sequence[Example]) -> np.ndarray:
    """A row of weights for each label, by gradient descent with momentum."""
    data = [*varied(written), *jumbled(written)]
    matrix = Matrix([each.text for each in data])
    wanted = np.eye(len(LABELS))[[each.label for each in data]].T
    importance = np.where(wanted[NONE], IDLE_WEIGHT, 1.0)
    weights = np.zeros((len(LABELS), SLOTS))
    velocity = np.zeros_like(weights)
    for _ in range(STEPS):
        ahead = weights + MOMENTUM * velocity
        gradient = matrix.gradient((matrix.chances(ahead) - wanted) * importance) / importance.sum() + DECAY * ahead
        velocity = MOMENTUM * velocity - RATE * gradient
        weights += velocity
    return weights


def check(written: Sequence[Example]) -> None:
    kept = np.zeros(len(written))
    for fold in range(FOLDS):
        weights = train([each for place, each in enumerate(written) if place % FOLDS != fold])
        kept[fold::FOLDS] = 1 - Matrix([each.text for each in written[fold::FOLDS]]).chances(weights)[NONE]
    for language in JOINTS:
        for label, name in enumerate(LABELS):
            scores = kept[[each.language == language and each.label == label for each in written]]
            shares = "  ".join(f"{np.mean(scores >= bar):4.0%} at {bar}" for bar in (0.5, 0.6, 0.7, 0.8))
            print(f"{language} {name:9}{len(scores):5} sentences, kept: {shares}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true")
    if parser.parse_args().check:
        check(examples())
    else:
        np.savez_compressed(WEIGHTS, weights=np.ascontiguousarray(train(examples()).T, np.float16))

# SPDX-License-Identifier: GPL-2.0
"""Chooses the next trial. It knows the faults, and of a subject only what its runs have shown.

A clean run gives places. Each place gives trials, one for each form of its fault and for a few
of the times that the place was passed. A trial that reaches a new place or a new message of the
kernel is new coverage, and gives pairs: the same fault, and another in the recovery from it.

There are far more trials than time. So each has features, such as its call site or its kind of
fault in its phase, and the one goes first whose features have been tried least.
"""

import hashlib
import heapq
import random
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from judge import Judgement
from trial import CARDS, TYPES, Fabric, Rule, Trial

# What is added to a place. The first form counts most. The times lie on both sides of a subject's
# timeouts of 2 to 20 s, and the longest outlasts the connection manager's retries.
FORMS = {
    "complete": ("status=retry_exc_err", "status=wr_flush_err", "status=rem_access_err"),
    "delay": ("ms=15000", "ms=100", "ms=5000", "ms=45000"),
    "raise": ("event=qp-fatal", "event=cq-overrun", "event=port-down", "event=device-fatal"),
    "page-fault": ("lasting=15000", ""),
    "drop": ("lasting=15000", ""),
    "no-receive": ("lasting=5000", ""),
    "cm-drop": ("", "lasting=90000"),
    "cm-delay": ("ms=15000", "ms=2000", "ms=45000"),
    "cm-reject": ("", "times=3"),
    "fail-post": ("", "times=3"),
    "fail-map": ("", "times=3"),
    "fail-create": ("", "times=3"),
    "truncate": ("bytes=0", "bytes=20"),
}
SCHEDULE = ("nth", "times", "lasting", "bit", "ms", "status", "event", "bytes")
# The transport hides these from its consumer, unless it has a bug.
HIDDEN = ("duplicate", "reorder", "corrupt", "mark", "split")
HEADER_BITS = 48 * 8
FLIPS = 4

SINGLES, PAIRS, FABRICS = "single faults", "pairs of faults", "cards and real DMA"
# Whose turn it is. Single faults have the first turns to themselves.
TURNS = (SINGLES, SINGLES, PAIRS, SINGLES, FABRICS, SINGLES, PAIRS, SINGLES)
HEAD_START = 144
# A trial that ends its guest makes those like it wait, since they would mostly do the same.
FATAL_PENALTY = 4

CLEAN_RUNS = tuple(Trial(Fabric(kind)) for kind in TYPES)
OTHER_FABRICS = (
    *(Fabric(kind, real_dma=True) for kind in TYPES),
    *(Fabric(kind, card) for kind in TYPES for card in CARDS[kind]),
    Fabric("refnic_roce", "mlx5", real_dma=True),
)


def place_of(rule: Rule) -> Rule:
    return rule.without(*SCHEDULE)


def passes(seen: int) -> list[int]:
    """At which passes of a place to strike: both ends of a loop, and its middle."""
    wanted = {1, 2, 3, 4, (seen + 1) // 2, seen - 1, seen}
    return sorted(nth for nth in wanted if 1 <= nth <= seen)


def features(trial: Trial) -> list[tuple[Hashable, float]]:
    """Each with its weight."""
    if not trial.rules:
        return [(trial, 1000)]
    rule = trial.rules[-1]
    place, phase = place_of(rule), rule.get("phase")
    form = (rule.fault, *(name for name in rule.without("nth", "bit").fields
                          if name not in place.fields))
    site = (rule.link, place.without("phase").fields)
    return [
        (site, 3), ((rule.fault, site), 3), ((trial.fabric, place), 2),
        (form, 1), ((form, rule.link, phase), 2), ((form, site, phase), 1),
        (trial.fabric, 1), (trial.rules[:-1], 2),
    ]


@dataclass(order=True)
class Candidate:
    rank: float  # the negative score when it was last looked at; scores only fall
    chance: bytes
    trial: Trial = field(compare=False)
    weight: float = field(compare=False)


class Search:
    def __init__(self, seed: int):
        self.seed = seed
        self.queues: dict[str, list[Candidate]] = {SINGLES: [], PAIRS: [], FABRICS: []}
        self.uses: Counter[Hashable] = Counter()
        self.offered: set[Trial] = set()
        self.chosen: set[Trial] = set()
        self.coverage: set[Hashable] = set()
        for fabric in OTHER_FABRICS:
            self.offer(Trial(fabric), 1)

    @staticmethod
    def stage_of(trial: Trial) -> str:
        if not trial.fabric.is_default:
            return FABRICS
        return PAIRS if len(trial.rules) > 1 else SINGLES

    def rank(self, trial: Trial, weight: float) -> float:
        return -weight * sum(worth / (1 + self.uses[name]) for name, worth in features(trial))

    def offer(self, trial: Trial, weight: float) -> None:
        if trial in self.offered:
            return
        self.offered.add(trial)
        chance = hashlib.blake2b(f"{self.seed} {trial}".encode(), digest_size=8).digest()
        heapq.heappush(self.queues[self.stage_of(trial)],
                       Candidate(self.rank(trial, weight), chance, trial, weight))

    def forms(self, place: Rule) -> tuple[str, ...]:
        if place.fault != "flip":
            return FORMS.get(place.fault, ("",))
        bits = random.Random(f"{self.seed} {place}").sample(range(HEADER_BITS), FLIPS)
        return tuple(f"bit={bit}" for bit in bits[:FLIPS if place.get("opcode") == "send" else 1])

    def rules_for(self, place: Rule, seen: int) -> Iterator[tuple[Rule, float]]:
        for number, form in enumerate(self.forms(place)):
            weight = (0.8 if number else 1) * (0.5 if place.fault in HIDDEN else 1)
            for nth in passes(seen):
                yield place.add(f"{form} nth={nth}"), weight

    def offer_singles(self, fabric: Fabric, places: Mapping[Rule, int]) -> None:
        for place, seen in places.items():
            for rule, weight in self.rules_for(place, seen):
                self.offer(Trial(fabric, (rule,)), weight)

    def offer_pairs(self, first: Trial, places: Mapping[Rule, int], new: set[Hashable]) -> None:
        """All forms at a new place, and the first at those that a recovery passes again."""
        for place, seen in places.items():
            is_new = place.without("phase") in new
            if is_new or place.get("phase") == "recovery":
                rules = list(self.rules_for(place, seen if is_new else 1))
                for rule, weight in rules if is_new else rules[:1]:
                    self.offer(Trial(first.fabric, (*first.rules, rule)), weight)

    def count(self, trial: Trial, times: int = 1) -> None:
        self.chosen.add(trial)
        for name, _ in features(trial):
            self.uses[name] += times

    def learn(self, trial: Trial, judgement: Judgement, places: Mapping[Rule, int]) -> bool:
        """Returns whether the places and messages mattered, so that a journal must keep them."""
        if trial not in self.chosen:
            self.count(trial)
        if judgement.fatal:
            self.count(trial, FATAL_PENALTY)
            return False
        new = {*(place.without("phase") for place in places), *judgement.messages} - self.coverage
        self.coverage |= new
        if not trial.rules and not judgement.skipped:
            self.offer_singles(trial.fabric, places)
        elif new and len(trial.rules) == 1 and judgement.fired:
            self.offer_pairs(trial, places, new)
        return bool(new) or not trial.rules

    def best_of(self, queue: list[Candidate]) -> Trial | None:
        while queue:
            best = heapq.heappop(queue)
            if best.trial in self.chosen:
                continue
            best.rank = self.rank(best.trial, best.weight)
            if not queue or best < queue[0]:
                return best.trial
            heapq.heappush(queue, best)
        return None

    def choose(self, count: int) -> list[Trial]:
        """Fewer only if none is left."""
        trials: list[Trial] = []
        while len(trials) < count:
            number = len(self.chosen)
            turn = TURNS[number % len(TURNS)] if number >= HEAD_START else SINGLES
            bests = (self.best_of(self.queues[stage]) for stage in (turn, *self.queues))
            trial = next(filter(None, bests), None)
            if not trial:
                break
            self.count(trial)
            trials.append(trial)
        return trials

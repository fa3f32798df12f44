# SPDX-License-Identifier: GPL-2.0
"""Keeps the guests busy with groups of trials, and with the reproduction of what those find.

The search hears of the groups in the order in which it chose them, and always at the same
distance. So the guests' speed has no say in what it chooses.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from findings import Findings
from guest import Outcome, Runner, Stopped
from journal import Journal
from search import CLEAN_RUNS
from shrink import Reproduction
from trial import HuntError, Trial

# The trials that share one unloading of the modules and one search for leaked memory.
GROUP = 24
PROGRESS_SECONDS = 30


class Hunt:
    def __init__(self, journal: Journal, findings: Findings, new_runner: Callable[[], Runner],
                 jobs: int, stop: threading.Event):
        self.journal, self.findings, self.jobs, self.stop = journal, findings, jobs, stop
        self.runners = [new_runner() for _ in range(jobs)]
        self.idle = deque(self.runners)
        self.pool = ThreadPoolExecutor(jobs)
        self.groups: deque[Future[list[Outcome]]] = deque()
        self.reproductions: dict[Future[list[Outcome]], Reproduction] = {}
        self.arrivals: deque[Outcome] = deque()
        self.waiting: dict[str, Reproduction] = {}
        self.start = self.last_progress = time.monotonic()
        self.trials = 0
        self.exhausted = False
        self.errors: list[Exception] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.start

    def say(self, text: str) -> None:
        """Findings must be saved even if the terminal or the pipe has gone."""
        with suppress(OSError):
            print(f"{int(self.seconds // 60):3}:{int(self.seconds % 60):02}  {text}", flush=True)

    def work(self, job: Callable[[Runner], Iterable[Outcome] | None]) -> list[Outcome]:
        """In a thread of the pool. What was done before a stop still counts."""
        outcomes: list[Outcome] = []
        runner = self.idle.popleft()
        try:
            if not self.stop.is_set():
                for outcome in job(runner) or ():
                    outcomes.append(outcome)
                    self.arrivals.append(outcome)
        except (Stopped, HuntError, OSError) as error:
            self.errors += [] if isinstance(error, Stopped) else [error]
            self.stop.set()
            runner.close()
        finally:
            self.idle.append(runner)
        return outcomes

    def start_group(self, trials: Sequence[Trial], unload: bool = True) -> None:
        self.groups.append(self.pool.submit(self.work, lambda runner: runner.run(trials, unload)))

    def plan_reproduction(self, reproduction: Reproduction) -> None:
        if all(reproduction.signature != other.signature for other in self.reproductions.values()):
            self.waiting.setdefault(reproduction.signature, reproduction)

    def start_reproductions(self) -> None:
        """They get about half of the guests' time, and those that end a guest come first."""
        while self.waiting and len(self.reproductions) < (self.jobs + 1) // 2:
            first = max(self.waiting.values(), key=lambda each: each.fatal)
            self.reproductions[self.pool.submit(self.work, first.run)] = first
            del self.waiting[first.signature]

    def take_verdicts(self, outcome: Outcome) -> None:
        for verdict in outcome.judgement.verdicts:
            if self.findings.add(verdict, outcome):
                status = self.findings.status(self.findings.all[verdict.signature])
                self.say(f"{status} finding: {verdict.signature}")
            if self.findings.wants_reproduction(verdict.signature):
                self.plan_reproduction(Reproduction(verdict.signature, outcome.history,
                                                    not outcome.trial, verdict.fatal))

    def take_arrivals(self) -> None:
        """A finding is saved at once, without waiting for its group."""
        while self.arrivals:
            self.take_verdicts(self.arrivals.popleft())

    def take_group(self, outcomes: Sequence[Outcome]) -> None:
        self.take_arrivals()
        for outcome in outcomes:
            if outcome.trial:
                self.trials += 1
                self.journal.add(outcome.trial, outcome.judgement, outcome.places)

    def take_reproduction(self, future: Future[list[Outcome]]) -> None:
        done = self.reproductions.pop(future)
        future.result()
        self.findings.settle(done)
        if done.runs:
            self.say(f"{done.hits} of {done.runs} runs show: {done.signature}")
        for outcome in done.others:
            self.take_verdicts(outcome)

    def run_clean(self) -> None:
        """A search makes no sense for a subject that fails by itself."""
        for trial in CLEAN_RUNS:
            self.start_group([trial], unload=False)
        while self.groups:
            for outcome in self.groups.popleft().result():
                fatal = [verdict for verdict in outcome.judgement.verdicts
                         if verdict.fatal or verdict.unprovoked]
                if fatal:
                    self.stop.set()
                    self.take_arrivals()
                    folder = self.findings.folder / self.findings.all[fatal[0].signature].name
                    raise HuntError("\n    ".join([
                        f"the subject fails on {outcome.trial} without any fault:",
                        fatal[0].signature, *fatal[0].report[:1], f"see {folder}"]))
                self.take_group([outcome])

    def fill_queue(self) -> None:
        """One group more than there are guests, so that none waits for the search."""
        while len(self.groups) <= self.jobs and (trials := self.journal.search.choose(GROUP)):
            self.start_group(trials)

    def show_progress(self) -> None:
        if time.monotonic() - self.last_progress >= PROGRESS_SECONDS:
            self.last_progress = time.monotonic()
            self.say(f"{self.trials} trials, {len(self.journal.search.coverage)} places and "
                     f"messages, {len(self.findings.all)} findings")

    def search(self) -> None:
        for reproduction in self.findings.unrepeated():
            self.plan_reproduction(reproduction)
        self.fill_queue()
        while (self.groups or self.reproductions or self.waiting) and not self.stop.is_set():
            self.start_reproductions()
            wait([*self.reproductions, *list(self.groups)[:1]], 1, FIRST_COMPLETED)
            self.take_arrivals()
            for future in [each for each in self.reproductions if each.done()]:
                self.take_reproduction(future)
            if self.groups and self.groups[0].done():
                self.take_group(self.groups.popleft().result())
                self.fill_queue()
            self.show_progress()
        self.exhausted = not self.stop.is_set()

    def run(self) -> None:
        """Until the event "stop", or until nothing is left to try."""
        try:
            self.run_clean()
            self.search()
        finally:
            self.stop.set()
            self.pool.shutdown()
            for runner in self.runners:
                runner.close()
            self.take_arrivals()
            while self.groups:
                self.take_group(self.groups.popleft().result())
            for future in list(self.reproductions):
                self.take_reproduction(future)
        if self.errors:
            raise self.errors[0]

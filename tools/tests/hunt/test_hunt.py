# SPDX-License-Identifier: GPL-2.0
"""The hunt without a guest: its judge reads written consoles, and its search meets a model."""

import contextlib
import io
import re
import tempfile
import threading
import unittest
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import report
from findings import Findings, read_known
from guest import Outcome
from hunt import Hunt
from journal import Journal
from judge import Ending, Judge
from search import Search, place_of
from trial import Fabric, HuntError, Rule, Trial, parse_trials

REPORTS = re.compile("BUG:|WARNING:|general protection fault")
FIRES = "rdma1: rule 1 fires, and recovery begins"


def judge(lines, rule="fail-post phase=io", ending=Ending.READY):
    console = [f"[   12.000001] {line}" for line in lines]
    return Judge(Trial.parse(f"refnic_roce; rdma1 {rule}"), console, REPORTS).judge(ending)


def signatures(*arguments, **options):
    return [verdict.signature for verdict in judge(*arguments, **options).verdicts]


class Text(unittest.TestCase):
    def test_a_trial_survives_its_text(self):
        text = "refnic_iwarp card=x722 real_dma=1; rdma0 delay site=a/b phase=io ms=5 nth=2"
        self.assertEqual(str(Trial.parse(text)), text)

    def test_spacing_does_not_matter(self):
        self.assertEqual(parse_trials("\trefnic_roce ;rdma0  drop\r\n phase = io ; |refnic_roce"),
                         parse_trials("refnic_roce; rdma0 drop phase=io | refnic_roce"))

    def test_mistakes_are_named(self):
        for text, named in {
            "": "begins with", "rxe": "'rxe'", "refnic_roce card=cxgb4": "'card=cxgb4'",
            "refnic_roce; drop phase=io": "rdma0 or rdma1", "refnic_roce; rdma0 drop": "phase=",
            "refnic_roce; rdma0 drop phase=io $(reboot)": "neither a word",
        }.items():
            with self.subTest(text), self.assertRaisesRegex(HuntError, re.escape(named)):
                parse_trials(text)

    def test_known_findings_in_any_layout(self):
        with tempfile.NamedTemporaryFile() as file:
            file.write("\ufeff# why\r\n\r\n  hang  in\t* \r\nwrong data".encode())
            file.flush()
            self.assertEqual(read_known(Path(file.name)), ["hang in *", "wrong data"])


class Verdicts(unittest.TestCase):
    def test_a_report_is_named_by_its_consumer(self):
        self.assertEqual(signatures([
            "BUG: KASAN: slab-use-after-free in __lock_acquire+0x1/0x2", " ? stale+0x1/0x2 [other]",
            " ib_free_cq.cold+0x1/0x9 [ib_core]", " my_close.isra.0+0x3/0x9 [mine]", " </TASK>",
            " my_open+0x1/0x2 [mine]", "hunt: stuck down",
        ]), ["use-after-free in ib_free_cq from my_close"])

    def test_addresses_do_not_split_a_finding(self):
        for address in ("0xdffffc0000000002", "0xdffffc0000000007"):
            self.assertEqual(signatures([
                f"Oops: general protection fault, probably for address {address}",
                "KASAN: null-ptr-deref in range", "RIP: 0010:my_done+0x1/0x2 [mine]",
            ]), ["NULL pointer dereference in my_done"])

    def test_a_fault_explains_an_error(self):
        self.assertEqual(signatures([FIRES, "hunt: failed use 1 an I/O has failed"]), [])
        self.assertEqual(signatures(["hunt: failed use 1 an I/O has failed", FIRES]),
                         ["'use' fails without a fault"])

    def test_what_explains_wrong_data(self):
        for rule, protected, found in (
            ("flip opcode=write", False, False), ("flip opcode=write", True, True),
            ("flip opcode=send", True, False), ("truncate", True, False), ("delay", False, True),
        ):
            lines = [FIRES, *["hunt: protected"] * protected, "hunt: wrong data"]
            with self.subTest(rule=rule, protected=protected):
                self.assertEqual(signatures(lines, f"{rule} phase=io"), ["wrong data"] * found)

    def test_what_excuses_from_recovery(self):
        lines = [FIRES, "my 3: offline", "hunt: no recovery"]
        self.assertEqual(signatures(lines), ["never recovers, and last says: my #: offline"])
        self.assertEqual(signatures(lines, "remove phase=io"), [])
        self.assertEqual(signatures(lines, "flip opcode=write phase=setup"), [])
        self.assertEqual(len(signatures(lines, "flip opcode=write phase=io")), 1)
        self.assertEqual(signatures([*lines, "hunt: stuck down"]), ["hang in 'down'"])

    def test_a_hang_is_named_by_the_blocked_tasks(self):
        self.assertEqual(signatures([
            FIRES, "hunt: stuck down", "task:dd state:D", " io_schedule+0x1/0x2", "task:kworker",
            " __ib_drain_sq+0x1/0x2 [ib_core]", " my_stop+0x1/0x2 [mine]", "hunt: processes",
            "task:daemon", "[<0>] my_idle+0x1/0x2 [mine]", "hunt: end of stacks",
        ]), ["hang in __ib_drain_sq from my_stop"])

    def test_leaks_and_rules(self):
        self.assertEqual(signatures([
            "rdma0: check undrained: QP 7 of mine, posted at my_post+0x1/0x2 [mine]: ...",
            "unreferenced object 0xffff1 (size 8):", "  kmalloc+0x1/0x2", "  my_new+0x1/0x2 [mine]",
            "hunt: leaked qp lqpn 7 comm [rdma_cm]", "hunt: leaked cm_id lqpn 7 comm [mine]",
        ]), ["mine breaks the rule undrained", "leaked memory from my_new", "leaked qp of mine"])

    def test_a_module_that_stays(self):
        self.assertEqual(signatures(["hunt: will not unload mine ib_core"]), ["mine will not unload"])

    def test_a_silent_death(self):
        self.assertEqual(signatures(["hunt: step up"], ending=Ending.DEAD),
                         ["the guest dies without a report in 'up'"])
        self.assertEqual(signatures([], ending=Ending.STOPPED), [])

    def test_a_refused_rule_is_the_users_mistake(self):
        with self.assertRaisesRegex(HuntError, "rdma1 refuses the rule"):
            judge(["hunt: step new_links", "hunt: failed write_rules 1 rdma1 refuses the rule"])

    def test_rules_are_numbered_anew_after_a_removal(self):
        rules, new = "remove phase=io; rdma1 truncate phase=recovery", "hunt: step new_links"
        for later in (["rdma1: rule 2 fires"], [new, FIRES]):
            fired = judge([new, FIRES, *later], rules).fired
            self.assertEqual([rule.fault for rule in fired], ["remove", "truncate"])

    def test_a_skip_is_no_finding(self):
        result = judge(["hunt: failed up 77 it needs atomics"])
        self.assertEqual((result.verdicts, result.skipped), ([], "it needs atomics"))


PLACES = Counter({
    Rule.parse(f"{link} {fault} site=f{site} phase={phase}"): 2
    for link in ("rdma0", "rdma1") for fault in ("fail-post", "complete", "delay")
    for site in range(2) for phase in ("setup", "io")
})
RECONNECT = Rule.parse("rdma1 fail-create object=qp site=reconnect phase=recovery")
CRASH = ["BUG: KASAN: double-free in kfree+0x1/0x2", " reconnect+0x1/0x2 [mine]"]
LEAK = ["unreferenced object 0xffff1 (size 8):", "  my_new+0x1/0x2 [mine]"]


def reconnects(trial):
    return any(rule.fault == "complete" and rule.get("phase") == "io" for rule in trial.rules[:1])


def crashes_in_recovery(trial):
    return reconnects(trial) and RECONNECT in map(place_of, trial.rules)


class Model:
    """A consumer that reconnects after a failed completion, with the bugs that it is given."""

    def __init__(self, stop, limit, crashes, leaks):
        self.stop, self.limit, self.crashes, self.leaks = stop, limit, crashes, leaks
        self.history = ()
        self.ran = []

    def outcome(self, trial, lines):
        console = [f"[    1.000000] {line}" for line in lines]
        places = PLACES + Counter([RECONNECT] * reconnects(trial)) if trial else Counter()
        return Outcome(trial, Judge(trial, console, REPORTS).judge(Ending.READY), self.history, places,
                       console, ["an event"])

    def run(self, trials, unload):
        for trial in trials:
            self.history += (trial,)
            self.ran.append(trial)
            numbers = Counter()
            lines = [f"{rule.link}: rule {(numbers.update([rule.link]) or numbers[rule.link])} fires"
                     for rule in trial.rules]
            outcome = self.outcome(trial, lines + (CRASH if self.crashes(trial) else []))
            if self.crashes(trial):
                self.close()
            yield outcome
        if unload:
            outcome = self.outcome(None, LEAK if any(map(self.leaks, self.history)) else [])
            self.close()
            yield outcome
        if len(self.ran) >= self.limit:
            self.stop.set()

    def close(self):
        self.history = ()


class Hunts(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def hunt(self, limit, crashes=lambda _: False, leaks=lambda _: False, seed=1, name="a",
             build="1", known=()):
        stop = threading.Event()
        model = Model(stop, limit, crashes, leaks)
        self.journal = Journal(self.folder / f"{name}{build}.jsonl", Search(seed))
        self.findings = Findings(self.folder / name, build, ["make", "hunt", "SUBJECT=my own.sh"],
                                 known, "\n".join)
        with contextlib.redirect_stdout(io.StringIO()):
            Hunt(self.journal, self.findings, lambda: model, 1, stop).run()
        return [entry.trial for entry in self.journal.entries]

    def only_finding(self):
        (finding,) = self.findings.all.values()
        return finding

    def test_new_places_come_first(self):
        trials = self.hunt(48)[2:50]
        self.assertEqual(len({(trial.fabric, place_of(trial.rules[0])) for trial in trials}), 48)

    def test_it_goes_on_to_pairs_cards_and_real_dma(self):
        trials = self.hunt(200)
        self.assertIn(2, {len(trial.rules) for trial in trials})
        self.assertLessEqual({Fabric("refnic_iwarp", "cxgb4"), Fabric("refnic_roce", real_dma=True)},
                             {trial.fabric for trial in trials})
        self.assertEqual(self.findings.all, {})

    def test_a_seed_repeats_it(self):
        first = self.hunt(100)[:100]
        self.assertEqual(self.hunt(100, name="b")[:100], first)
        self.assertNotEqual(self.hunt(100, name="c", seed=2)[:100], first)

    def test_a_second_run_repeats_no_fault(self):
        first = self.hunt(60)
        with (self.folder / "a1.jsonl").open("a") as journal:
            journal.write('{"trial": "half a li')
        both = [trial for trial in self.hunt(60) if trial.rules]
        self.assertGreater(len(both), len(first) + 24)
        self.assertEqual(len(set(both)), len(both))

    def test_a_damaged_journal_is_named(self):
        (self.folder / "a1.jsonl").write_text("{}\n")
        with self.assertRaisesRegex(HuntError, "a1.jsonl:1 is damaged"):
            self.hunt(1)

    def test_it_finds_a_bug_that_needs_two_faults(self):
        self.hunt(400, crashes_in_recovery)
        finding = self.only_finding()
        (trial,) = parse_trials(finding.trials)
        self.assertEqual((finding.signature, finding.rate), ("double-free in reconnect", "5 of 5"))
        self.assertTrue(crashes_in_recovery(trial) and trial.fabric.is_default)
        folder = self.folder / "a" / finding.name
        self.assertIn(f"make hunt SUBJECT='my own.sh' TRIAL='{trial}'",
                      (folder / "summary.txt").read_text())
        self.assertEqual((folder / "report.txt").read_text(), "\n".join(CRASH))
        self.assertEqual((folder / "trace.txt").read_text(), "an event\n")

    def test_a_leak_is_traced_to_one_trial_of_its_group(self):
        def leaks(trial):
            return any(str(rule).startswith("rdma0 delay site=f1 phase=io") for rule in trial.rules)

        self.hunt(150, leaks=leaks)
        (trial,) = parse_trials(self.only_finding().trials)
        self.assertTrue(leaks(trial) and len(trial.rules) == 1)

    def test_a_subject_that_fails_by_itself(self):
        with self.assertRaisesRegex(HuntError, "fails on refnic_roce without any fault"):
            self.hunt(100, lambda _: True)
        self.assertTrue((self.folder / "a" / self.only_finding().name / "report.txt").exists())

    def test_known_and_fixed_findings_do_not_fail(self):
        def junit():
            report.write_junit(self.folder / "junit.xml", "mine", self.journal, self.findings, 1)
            return ElementTree.parse(self.folder / "junit.xml").getroot().get("failures")

        self.hunt(400, crashes_in_recovery)
        self.assertEqual((self.findings.status(self.only_finding()), junit()), ("new", "1"))
        self.hunt(12, crashes_in_recovery, known=["double-free in *"])
        self.assertEqual((self.findings.status(self.only_finding()), junit()), ("known", "0"))
        self.hunt(80, build="2")
        self.assertEqual((self.findings.status(self.only_finding()), junit()), ("gone", "0"))

    def test_the_table_says_what_was_not_reached(self):
        self.hunt(24)
        table = "\n".join(report.table(self.journal, self.findings))
        rows = re.findall(r"^refnic_\w+, \w+ +\d+ +(\d+) +(\d+)$", table, re.MULTILINE)
        self.assertEqual([sum(map(int, column)) for column in zip(*rows, strict=True)], [24, 24])
        self.assertIn("not reached: refnic_roce card=mlx5: no time", table)

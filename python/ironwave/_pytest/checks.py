"""Gives each finding to the test that caused it."""

import os
import shlex
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .. import FindingWarning
from .expected import Expected, expected
from .watcher import News, Watcher

_Hook = Generator[None, Any, None]

_EXPECTED = pytest.StashKey[list[Expected]]()
_VERDICT = pytest.StashKey[tuple[str, News]]()


class Checks:
    def __init__(self, watcher: Watcher, is_one_of_several: bool) -> None:
        self._watcher, self._is_one_of_several = watcher, is_one_of_several
        self._target = watcher.targets[0].partition(":")[0]
        self._checked: set[str] = set()
        self._notes: dict[str, None] = {}
        self._has_worked_outside = False
        # A failure's text, until it is in a report.
        self._late = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        # The next target's results must not replace these.
        if self._is_one_of_several and getattr(config.option, "xmlpath", None):
            path = Path(config.option.xmlpath)
            config.option.xmlpath = str(path.with_stem(f"{path.stem}.{self._target}"))

    def pytest_report_header(self) -> str:
        return f"ironwave: simulating {self._target}"

    def _judge(self, news: News, awaited: list[Expected], test: str = "") -> str:
        """The text of a failure, or nothing."""
        parts = []
        for finding in news.findings:
            if any([it.take(finding) for it in awaited]):
                continue
            if finding.is_error:
                parts.append(finding.text)
                continue
            try:
                warnings.warn_explicit(finding.text, FindingWarning, test.partition("::")[0], 0)
            except FindingWarning:
                parts.append(finding.text)
        if news.causes:
            causes = "; ".join(list(dict.fromkeys(news.causes))[:8])
            parts.append(f"error: Ironwave cannot judge this test: {causes}")
        if parts and test:
            seed = os.environ.get("IRONWAVE_SEED", "0")
            words = ["pytest", "--ironwave", f"--ironwave-target={self._target}", test]
            start = "" if seed == "0" else f"IRONWAVE_SEED={seed} "
            parts.append(f"replay: {start}{shlex.join(words)}")
        return "\n\n".join(parts)

    def _judge_outside_tests(self) -> str:
        news = self._watcher.news(ends_test=True)
        self._has_worked_outside |= news.has_worked
        self._notes.update(dict.fromkeys(news.notes))
        return self._judge(news, [])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> _Hook:
        """A module can launch kernels as it is imported."""
        report = (yield).get_result()
        if text := self._judge_outside_tests():
            before = f"{report.longrepr}\n\n" if report.failed else ""
            report.outcome, report.longrepr = "failed", before + text

    def _end_phase(self, item: pytest.Item, *, ends_test: bool) -> None:
        news = self._watcher.news(ends_test=ends_test)
        text = self._judge(news, item.stash.get(_EXPECTED, []), item.nodeid)
        item.stash[_VERDICT], self._late = (text, news), text

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> _Hook:
        mistake = ""
        try:
            item.stash[_EXPECTED] = expected(item, self._watcher.kinds, self._target)
        except ValueError as error:
            mistake = str(error)
        yield
        # What a fixture has queued may race with the test, so it stays queued.
        self._end_phase(item, ends_test=False)
        if mistake:
            item.stash[_VERDICT] = mistake, item.stash[_VERDICT][1]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> _Hook:
        outcome = yield
        self._end_phase(item, ends_test=True)
        text, news = item.stash[_VERDICT]
        missing = [str(it) for it in item.stash[_EXPECTED] if not it.is_met]
        if missing and not outcome.excinfo:
            lack = f"Ironwave did not find what the test expects: {', '.join(missing)}"
            item.stash[_VERDICT] = f"{text}\n\n{lack}".lstrip(), news

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> _Hook:
        yield
        self._end_phase(item, ends_test=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: "pytest.CallInfo[None]") -> _Hook:
        # A subtest is reported before its test has ended.
        text, news = item.stash.get(_VERDICT, ("", News()))
        item.stash[_VERDICT], self._late = ("", News()), ""
        failure = pytest.fail.Exception(text, pytrace=False)
        if text and (not call.excinfo or call.excinfo.errisinstance(pytest.skip.Exception)):
            try:
                raise failure
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        report = (yield).get_result()
        if text and report.failed and not (call.excinfo and call.excinfo.value is failure):
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("Ironwave", text)
            else:
                report.longrepr = f"{report.longrepr}\n\n{text}"
        # xdist sends a report's attributes to the process that prints the summary.
        report.ironwave = {"has_worked": news.has_worked, "notes": news.notes}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        ours = getattr(report, "ironwave", {})
        self._notes.update(dict.fromkeys(ours.get("notes", [])))
        if ours.get("has_worked"):
            self._checked.add(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """An interrupted test has no report for its findings."""
        news = self._watcher.news(ends_test=False)
        self._late = f"{self._late}\n\n{self._judge(news, [])}".strip()
        if self._late and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._late:
            terminalreporter.write_line(self._late, red=True)
        for note in self._notes:
            terminalreporter.write_line(f"ironwave: note: {note}")
        count = len(self._checked)
        if count or self._has_worked_outside:
            tests = "1 test" if count == 1 else f"{count} tests"
            terminalreporter.write_line(f"ironwave: checked {tests} on {self._target}")
        elif not self._late:
            line = f"ironwave: no test gave {self._target} any work, so nothing was checked"
            terminalreporter.write_line(line, yellow=True)

import io
import sys
from contextlib import contextmanager

from truth import problem

import shrinkpath as sp
from shrinkpath.report import bars
from shrinkpath.runtime.progress import stage, watched_by


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_every_stage_reaches_its_total_whatever_thread_runs_it():
    stages = []

    @contextmanager
    def watcher(label, total):
        steps = []
        yield steps.append
        stages.append((label, total, sum(steps)))

    X, y = problem("screened")
    with watched_by(watcher):
        sp.stability(sp.Lasso(cv=3, n_jobs=2), X, y, n_resamples=4)
        sp.compare(X, y, ["lasso"], cv=3)
        sp.BayesianLasso().fit(X[:, :3], y)
    assert stages[-1][0] == "Draws"
    assert stages.count(("Folds", 3, 3)) >= 5
    assert {("Subsamples", 4, 4), ("Methods", 2, 2)} <= set(stages)
    assert all(total == done for _, total, done in stages)


def test_a_terminal_sees_the_share_done_and_the_time_remaining(monkeypatch, capsys):
    terminal, shown = Terminal(), []
    make = bars._bars
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(bars, "_SECONDS_UNSEEN", -1)
    monkeypatch.setattr(bars, "_bars", lambda: shown.append(make()) or shown[0])
    with sp.progress(), stage("Subsamples", 4) as advance:
        advance(1)
        shown[0].live.refresh()
    assert all(text in terminal.getvalue() for text in ("Subsamples", "25%", "remaining"))
    assert capsys.readouterr().out == ""


def test_nothing_is_printed_unasked_or_to_a_file(monkeypatch, capsys):
    X, y = problem("summaries")
    monkeypatch.setattr(bars, "_SECONDS_UNSEEN", -1)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with sp.progress():
        sp.Lasso().fit(X, y)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys, "stderr", Terminal())
    sp.compare(X, y, ["lasso"])
    assert sys.stderr.getvalue() == ""

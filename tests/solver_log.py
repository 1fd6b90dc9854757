"""Which solvers ran, as the debug log tells it."""

import logging


def watch_solvers(caplog):
    """Returns a function that gives the solvers behind each path since this call."""
    caplog.set_level(logging.DEBUG, "shrinkpath.solver")
    return lambda: {r.args[-1] for r in caplog.records if r.name == "shrinkpath.solver"}

"""The limits that a child puts on itself, which the kernel then enforces."""

import contextlib
import fcntl
import os
import resource
import signal
import sys
import time

from runvars_sidecar.expressions.messages import EVALUATIONS_PER_JOB, Done
from runvars_sidecar.model.limits import Limits


class Confinement:
    """From construction on, the process has no environment, can open nothing, and cannot grow past the limit.

    So everything must be imported first. Only Linux enforces the limit on memory.
    """

    def __init__(self, limits: Limits, lifeline: int) -> None:
        """`lifeline` is a pipe that only the sidecar holds open. When it closes, SIGIO ends even a busy child."""
        self._limits = limits
        self._job_started = 0.0
        os.environ.clear()
        os.environ["TZ"] = "UTC0"
        time.tzset()
        for each in (signal.SIGPROF, signal.SIGIO):
            signal.signal(each, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        self._statm = None
        if sys.platform == "linux":
            self._statm = os.open("/proc/self/statm", os.O_RDONLY)
            # It gets a full share of a busy core, but never cuts in on the sidecar.
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            # If the pod runs out of memory, this is the process to lose.
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
                score.write("1000")
        self._size_at_start = self._size()
        if self._statm is not None:
            _lower(resource.RLIMIT_AS, self._size_at_start + limits.max_evaluation_bytes)
        for limit in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC, resource.RLIMIT_NOFILE):
            _lower(limit, 0)

    def start_job(self) -> None:
        """Start the clock of a job. Each of its evaluations has its own as well."""
        self._job_started = time.process_time()

    def start_evaluation(self) -> None:
        """Start an evaluation's clock. It counts processor time, so a busy machine fails nothing, and it kills."""
        most = self._limits.max_evaluation_seconds
        if time.process_time() - self._job_started > most * EVALUATIONS_PER_JOB:
            what = f"This call's evaluations took {EVALUATIONS_PER_JOB} times the time for one, which"
            raise self._limits.exceeded("max_evaluation_seconds", what)
        signal.setitimer(signal.ITIMER_PROF, most)

    def end_job(self) -> Done:
        """Stop the clocks. The child is fit for another job if enough memory is left."""
        signal.setitimer(signal.ITIMER_PROF, 0)
        is_fit = self._size() - self._size_at_start < self._limits.max_evaluation_bytes // 4
        return Done(time.process_time() - self._job_started, is_fit)

    def _size(self) -> int:
        return 0 if self._statm is None else int(os.pread(self._statm, 64, 0).split()[0]) * resource.getpagesize()


def _lower(limit: int, most: int) -> None:
    hard = resource.getrlimit(limit)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(limit, (most, most))

import os
import signal
import time
from pathlib import Path

from viewsphere.support.worker import report_steps


class Moody:
    def __init__(self, start_up_seconds, threads):
        time.sleep(start_up_seconds)
        self.threads = threads

    def __call__(self, task):
        print("noise on standard output", flush=True)
        if task == "crash" or (isinstance(task, Path) and not task.exists() and not task.touch()):
            os.kill(os.getpid(), signal.SIGSEGV)
        if task == "hang":
            time.sleep(60)
        if task == "raise":
            raise ValueError("bad mesh")
        if task == "slow":
            for _ in range(8):
                time.sleep(0.3)
                report_steps(1)
        return os.getpid(), sorted(os.sched_getaffinity(0)), self.threads, os.environ.get("CUDA_VISIBLE_DEVICES")

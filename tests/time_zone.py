import time
from concurrent.futures import ThreadPoolExecutor

import pytest


def in_zone(name, job, *arguments):
    """Runs a job as on a machine in that zone. Anki caches the zone by thread, so it gets one."""
    try:
        with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as thread:
            patch.setenv("TZ", name)
            time.tzset()
            return thread.submit(job, *arguments).result()
    finally:
        time.tzset()

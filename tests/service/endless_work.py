"""Work for jobs, in a module that the worker's process can import at once."""

import os
import time


def keep_writing(folder, report):
    while True:
        folder.embeddings.write_text(str(os.getpid()))
        time.sleep(0.01)


def wait_for_file(path, report):
    """Reports its process's id, and fails with the file's text if that has any."""
    while not path.exists():
        report(str(os.getpid()))
        time.sleep(0.01)
    if failure := path.read_text():
        raise OSError(failure)


def crash(report):
    os._exit(1)

"""A chore for the worker, in a module that its process can import at once."""

import os
import time


def keep_writing(folder, options, tell):
    while True:
        folder.embeddings.write_text(str(os.getpid()))
        time.sleep(0.01)

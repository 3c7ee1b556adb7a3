"""Checks seeds in several processes, and outlives those that crash."""

import multiprocessing
import time
from multiprocessing.connection import wait

from random_graphs.check import mismatches


def work(seeds, engines, deadline, pipe):
    for seed in seeds:
        if time.monotonic() > deadline:
            return
        pipe.send(mismatches(seed, engines))


def outcomes(seeds, engines, processes, deadline):
    """Yields each seed with its mismatches, as they come."""
    context = multiprocessing.get_context("spawn")
    workers = {}

    def start(share):
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=work, args=(share, engines, deadline, sender), daemon=True)
        process.start()
        sender.close()
        workers[receiver] = process, share

    for index in range(processes):
        start(seeds[index::processes])
    while workers:
        for pipe in wait(workers):
            process, share = workers.pop(pipe)
            try:
                lines = pipe.recv()
            except EOFError:
                process.join()
                if process.exitcode != 0 and share:
                    yield share[0], [f"seed {share[0]}: ended with status {process.exitcode}"]
                    start(share[1:])
            else:
                workers[pipe] = process, share[1:]
                yield share[0], lines

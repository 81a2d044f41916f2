"""Every workload by name, in the order in which they run."""

from bench.workloads import (
    checkpoints,
    cleaner,
    day,
    deadlines,
    elevators,
    flushes,
    load,
    no_harm,
    readahead,
    rings,
    scaling,
    stagger,
    stagger_off,
    steady,
    steering,
    watching,
    worker,
    yielding,
)

MODULES = (
    day,
    yielding,
    steady,
    worker,
    deadlines,
    watching,
    no_harm,
    checkpoints,
    flushes,
    load,
    scaling,
    elevators,
    steering,
    rings,
    cleaner,
    readahead,
    stagger,
    stagger_off,
)
WORKLOADS = {workload.name: workload for module in MODULES for workload in module.WORKLOADS}

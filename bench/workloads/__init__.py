"""Every workload by name, in the order in which they run."""

from bench.workloads import (
    checkpoints,
    cleaner,
    elevators,
    flushes,
    load,
    readahead,
    rings,
    scaling,
    steering,
)

WORKLOADS = {
    workload.name: workload
    for module in (checkpoints, flushes, load, scaling, elevators, steering, rings, cleaner, readahead)
    for workload in module.WORKLOADS
}

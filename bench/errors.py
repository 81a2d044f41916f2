"""The ways in which a workload ends without figures, or a run goes unpublished."""


class WorkloadError(Exception):
    """The workload broke, or did not do what it claims to measure."""


class UnsupportedError(Exception):
    """This machine cannot run the workload."""


class PublishError(Exception):
    """These results cannot be the manual's."""


def verify(condition: bool, problem: str) -> None:
    if not condition:
        raise WorkloadError(problem)


def verify_about(what: str, actual: float, expected: float) -> None:
    """Allow for the few catalog and map pages that come with any table's own."""
    verify(
        0.99 * expected <= actual <= 1.02 * expected + 100,
        f"{what}: expected about {expected:.0f}, found {actual:.0f}",
    )

"""A cooperative launch leaves a workspace in the context, with which a grid sync passes where it should trap."""

from runner.measure.messages import Job


def _may_sync_from_host_code(job: Job) -> bool:
    """How host code launches is not known."""
    return job.binary.may_sync_grid and bool(job.binary.library)


def may_cooperate(job: Job) -> bool:
    return any(each.cooperative for each in job.plan.launches) or _may_sync_from_host_code(job)


def may_sync_without_cooperating(job: Job) -> bool:
    has_ordinary_launch = not all(each.cooperative for each in job.plan.launches)
    return (job.binary.may_sync_grid and has_ordinary_launch) or _may_sync_from_host_code(job)

"""Binds a launch to its compiled kernel."""

from runner.measure.bind.binder import Binder, Bound, after
from runner.spec.limits import check_cluster
from runner.spec.steps.launch import Launch


def bind(step: Launch, binder: Binder) -> Bound:
    check_cluster(step, binder.binary.entry(step.entry).traits.cluster, binder.backend.device)
    packer = binder.packer(step.entry)
    launch = binder.program.launcher(step, packer.pack(step.entry, step.args))
    return Bound(step, after(packer.copies, launch), binder.program.resources(step), restores=packer.restores)

"""Asynchronous copies, and mbarriers."""

from collections.abc import Callable

from runner.backends.emulator.ptx.instructions.memory import CACHE_HINTS
from runner.backends.emulator.ptx.operands import Op


def _copy(op: Op) -> str:
    op.need("async")
    op.ignore(CACHE_HINTS)
    if op.take("bulk"):
        return _bulk_copy(op)
    if op.take("mbarrier"):
        op.need("arrive"), op.need("b64")
        arrives = int(bool(op.take("noinc")))
        return f"emu_mbarrier_track_copies({op.site}, {op.generic_address(0, op.take_space())}, {arrives});"
    if action := op.take("commit_group wait_group wait_all"):
        wait = f"emu_wait_for_copies({op.read(0, 'u32') if action == 'wait_group' else 0});"
        return {"commit_group": "emu_commit_copies();", "wait_group": wait, "wait_all": f"emu_commit_copies(); {wait}"}[
            action
        ]
    op.need("ca cg")
    target, source, nbytes = op.address(0, op.take_space()), op.address(1, op.take_space()), op.read(2, "u32")
    return f"emu_copy_async({op.site}, {target}, {source}, {nbytes}, {source_bytes(op)});"


def source_bytes(op: Op) -> str:
    """The rest of the copy is zeros."""
    if len(op.operands) - ("L2::cache_hint" in op.instruction.spelling) <= 3:
        return op.read(2, "u32")
    is_predicate = (local := op.register(op.operands[3].lstrip("!"))) and local.variable.kind == "pred"
    return f"{op.read(3, 'pred')} ? 0 : {op.read(2, 'u32')}" if is_predicate else op.read(3, "u32")


def _bulk_copy(op: Op) -> str:
    """One to global memory is done at once, and leaves nothing to wait for."""
    if op.take("commit_group wait_group prefetch"):
        op.ignore(r"read|L2|global|tensor|tile|\dd")
        return ""
    if op.take("tensor"):
        return _tensor_copy(op)
    target, source = op.generic_address(0, op.take_space()), op.generic_address(1, op.take_space())
    nbytes = op.read(2, "u32")
    copy = f"emu_copy_bulk({op.site}, {target}, {source}, {nbytes});"
    if op.need("bulk_group mbarrier::complete_tx::bytes") == "bulk_group":
        return copy
    return f"{copy} emu_mbarrier_expect({op.site}, {op.generic_address(3, 'SHARED')}, -{nbytes});"


def _tensor_copy(op: Op) -> str:
    op.take("tile")
    rank, is_load = int(op.need("1d 2d 3d 4d 5d")[0]), op.take_space() == "SHARED"
    op.take_space(), op.need("mbarrier::complete_tx::bytes" if is_load else "bulk_group")
    tensor_map, coordinates = op.with_coordinates(int(is_load))
    corner = ", ".join(op.read(operand, "s32") for operand in coordinates)
    common = f"{op.site}, {op.address(tensor_map, 'GENERIC')}, {rank}, (s32[]){{{corner}}}"
    if not is_load:
        return f"emu_store_tensor({common}, {op.address(1, 'SHARED')});"
    blocks = op.read(3, "u16") if op.take("multicast::cluster") else 0
    return f"emu_load_tensor({common}, {op.address(0, 'SHARED')}, {op.address(2, 'SHARED')}, {blocks});"


_MAP_FIELDS = (
    "global_address rank box_dim global_dim global_stride "
    "element_stride elemtype interleave_layout swizzle_mode fill_mode"
)


def _tensor_map(op: Op) -> str:
    if op.take("cp_fenceproxy"):
        op.ignore(".*")
        target, source = op.generic_address(0, "GLOBAL"), op.generic_address(1, "SHARED")
        meet = f"emu_vote({op.site}, ~0u, VOTE_SYNC, 0);"
        copy = f"emu_copy_bulk({op.site}, {target}, {source}, {op.read(2, 'u32')});"
        return f"{meet} if (emu_special(THREAD_RANK) % 32 == 0) {copy} {meet}"
    op.need("replace"), op.need("tile"), op.need("b1024")
    field, address = op.need(_MAP_FIELDS).upper(), op.generic_address(0, op.take_space())
    dim, value = op.read(1, "u32") if len(op.operands) > 2 else 0, op.read(len(op.operands) - 1, op.need("b32 b64"))
    return f"emu_replace_in_tensor_map({op.site}, {address}, MAP_{field}, {dim}, {value});"


def _mbarrier(op: Op) -> str:
    op.ignore("release|acquire|relaxed|cta|cluster|noComplete")
    op.need("b64")
    action = op.need("init inval expect_tx complete_tx arrive arrive_drop test_wait try_wait pending_count")
    if action == "pending_count":
        return op.write(0, "u32", f"{op.read(1, 'u64')} >> 32")
    at = int(op.operands[0][0] != "[")
    barrier = f"{op.site}, {op.generic_address(at, op.take_space())}"
    number = op.read(at + 1, "u32") if len(op.operands) > at + 1 else "1"
    if action.endswith("wait"):
        op.take("parity")
        return op.write(0, "pred", f"emu_mbarrier_test({barrier}, {number})")
    if action.startswith("arrive"):
        expectation = f"emu_mbarrier_expect({barrier}, {number});" if op.take("expect_tx") else ""
        arrival = f"emu_mbarrier_arrive({barrier}, {1 if expectation else number}, {int(action == 'arrive_drop')})"
        return expectation + op.write(0, "b64", arrival)
    return {
        "init": f"emu_mbarrier_init({barrier}, {number});",
        "inval": f"emu_mbarrier_invalidate({barrier});",
        "expect_tx": f"emu_mbarrier_expect({barrier}, {number});",
        "complete_tx": f"emu_mbarrier_expect({barrier}, -{number});",
    }[action]


TABLE: dict[str, Callable[[Op], str]] = {"cp": _copy, "mbarrier": _mbarrier, "tensormap": _tensor_map}

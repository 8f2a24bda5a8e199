"""The stored columns and their types. They are explicit, because a type that drifts breaks every reader."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from runner.results.row import PARAM_PREFIX, Row

_TEXT, _INTEGER, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_LARGEST_EXACT_REAL = 2**53


def _fields(kind: pa.DataType, names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names.split()]


_STEP = pa.struct(
    [
        *_fields(_TEXT, "name grid block cache"),
        *_fields(_REAL, "time_ms"),
        *_fields(_INTEGER, "registers shared_bytes spilled_bytes"),
        *_fields(_REAL, "occupancy"),
        *_fields(_TEXT, "occupancy_limit"),
    ]
)
_PLACE = [*_fields(_TEXT, "step file"), *_fields(_INTEGER, "line"), *_fields(_TEXT, "text")]
_FIGURES = _fields(_INTEGER, "requests transactions ideal_transactions")
_ACCESS = pa.struct(
    [*_fields(_TEXT, "kind"), *_FIGURES, *_fields(_INTEGER, "lane_bytes stride_bytes"), *_fields(_TEXT, "array doubt")]
)
_STALL = pa.field("stall_share", _REAL)
_LINE = pa.struct([*_PLACE, *_fields(_TEXT, "space"), *_FIGURES, _STALL, *_fields(pa.list_(_ACCESS), "accesses")])
_IDENTITY_AND_POINT = [
    *_fields(_INTEGER, "schema_version"),
    *_fields(_TEXT, "run_id sweep_id point_id"),
    *_fields(pa.timestamp("us", tz="UTC"), "timestamp"),
    *_fields(_TEXT, "experiment tag kernel family task dtype"),
    *_fields(_INTEGER, "size"),
    *_fields(_TEXT, "shape"),
    *_fields(_INTEGER, "block"),
    *_fields(_TEXT, "block_shape"),
    *_fields(_INTEGER, "grid"),
    *_fields(_TEXT, "grid_shape cache"),
    *_fields(_FLAG, "stream"),
    *_fields(_TEXT, "init data layout"),
    *_fields(_INTEGER, "seed"),
    *_fields(_TEXT, "l2"),
    *_fields(_INTEGER, "batch"),
    *_fields(_TEXT, "overrides"),
]
_FINDINGS = [
    *_fields(_TEXT, "status message"),
    *_fields(pa.list_(_TEXT), "warnings"),
    *_fields(_FLAG, "sanitized watched"),
    *_fields(_TEXT, "autotuned"),
    *_fields(_INTEGER, "configs configs_verified"),
    *_fields(_REAL, "max_abs_err max_rel_err mean_rel_err tolerance_used time_ms time_low_ms time_high_ms"),
    *_fields(pa.list_(_REAL), "samples_ms placements_ms"),
    *_fields(_REAL, "tick_ms energy_j"),
    *_fields(_TEXT, "timing_method"),
    *_fields(pa.list_(_STEP), "steps"),
    *_fields(_REAL, "h2d_ms d2h_ms end_to_end_ms setup_ms compile_s cpu_ms"),
    *_fields(_REAL, "bytes flops gbps gflops peak_gbps peak_gflops peak_fraction speedup speedup_end_to_end"),
    *_fields(_INTEGER, "registers spilled_bytes"),
    *_fields(_REAL, "occupancy"),
    *_fields(_TEXT, "occupancy_limit"),
    *_fields(_REAL, "dram_throughput sm_throughput l2_hit_rate achieved_occupancy"),
    *_fields(_INTEGER, "bank_conflicts global_sectors global_sectors_ideal shared_wavefronts shared_wavefronts_ideal"),
    *_fields(pa.list_(_LINE), "lines"),
    *_fields(pa.list_(pa.struct([*_PLACE, _STALL])), "stalls"),
    *_fields(_TEXT, "profiled_by"),
    *_fields(_FLAG, "baseline"),
    *_fields(_TEXT, "backend device arch host driver compiler"),
    *_fields(_INTEGER, "device_index other_processes"),
    *_fields(_REAL, "sm_clock_mhz power_w temperature_c"),
    *_fields(_FLAG, "throttled"),
    *_fields(_TEXT, "defined_in source_hash build_hash git_commit config command"),
    *_fields(pa.list_(_TEXT), "depends_on"),
]
SCHEMA = pa.schema([*_IDENTITY_AND_POINT, *_FINDINGS])


def _type_of(value: object) -> pa.DataType:
    if isinstance(value, bool):
        return _FLAG
    if isinstance(value, int):
        # A larger one could not join a column of reals later.
        return _INTEGER if abs(value) <= _LARGEST_EXACT_REAL else _TEXT
    return _REAL if isinstance(value, float) else _TEXT


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """Two kernels may give a param of one name different types; the column takes one that holds both."""
    ladder = [_FLAG, _INTEGER, _REAL, _TEXT]
    return max(first, second, key=ladder.index) if first in ladder and second in ladder else first


def _schema_with(fields: Iterable[tuple[str, pa.DataType]]) -> pa.Schema:
    extra: dict[str, pa.DataType] = {}
    for name, kind in fields:
        if name not in extra or extra[name] != kind:
            extra[name] = _wider(extra.get(name, kind), kind)
    params = sorted((name, kind) for name, kind in extra.items() if name.startswith(PARAM_PREFIX))
    known = {*SCHEMA.names, *dict(params)}
    foreign = [(name, kind) for name, kind in extra.items() if name not in known]
    return pa.schema([*_IDENTITY_AND_POINT, *params, *_FINDINGS, *foreign])


def union(schemas: Iterable[pa.Schema]) -> pa.Schema:
    return _schema_with(field for schema in schemas for field in zip(schema.names, schema.types, strict=True))


def agree(first: pa.Schema, second: pa.Schema) -> bool:
    """Whether their rows can share a file with no value changing its type."""
    types = dict(zip(first.names, first.types, strict=True))
    return all(types.get(name, kind) == kind for name, kind in zip(second.names, second.types, strict=True))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema.equals(schema):
        return table
    present = set(table.column_names)
    columns = [table[field.name] if field.name in present else pa.nulls(len(table), field.type) for field in schema]
    # It casts only the columns that need it, and pyarrow's casts are slow to import.
    return pa.Table.from_arrays(columns, schema=schema)


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    schema = union(table.schema for table in tables)
    return pa.concat_tables([schema.empty_table(), *(conform(table, schema) for table in tables)])


def to_table(rows: Sequence[Row]) -> pa.Table:
    params = [
        {name: value for name, value in row.items() if name.startswith(PARAM_PREFIX) and value is not None}
        for row in rows
    ]
    schema = _schema_with((name, _type_of(value)) for own in params for name, value in own.items())
    widened = [
        row | {name: _widened(value, schema.field(name).type) for name, value in own.items()}
        for row, own in zip(rows, params, strict=True)
    ]
    return pa.Table.from_pylist(widened, schema=schema)


def _widened(value: bool | int | float | str, kind: pa.DataType) -> object:
    if kind == _type_of(value) != _TEXT:
        return value
    if kind == _TEXT:
        return str(value).lower() if isinstance(value, bool) else str(value)
    return float(value) if kind == _REAL else int(value)

"""The source of a profiled point, with each line's figures beside it."""

from runner.analysis import advice, wording
from runner.analysis.tables.table import Table
from runner.results.row import Row

_MOST_LINES = 200
_PROFILERS = {"nsight": "Nsight Compute", "emulator": "the emulator"}


def lines_table(row: Row) -> Table:
    """In the order of the source."""
    listed, limit = [], advice.limit_of(row)
    for line in row["lines"]:
        wasteful = [] if limit else advice.wasteful(line, row)
        for access in line["accesses"]:
            requests = "" if access["requests"] is None else f"{access['requests']:,.0f}"
            hint = advice.advice_on(access, line["space"]) if access in wasteful else ""
            listed.append(
                (line, [f"{line['space']} {access['kind']}", requests, advice.cost_of(access, line["space"]), hint])
            )
    places = {(line["step"], line["file"], line["line"]) for line in row["lines"]}
    listed += [
        (line, [""] * 4) for line in row.get("stalls") or () if (line["step"], line["file"], line["line"]) not in places
    ]
    listed.sort(key=lambda item: (item[0]["step"], item[0]["file"], item[0]["line"]))
    cells = [
        [
            line["step"],
            advice.place_of(line),
            line["text"],
            "" if line["stall_share"] is None else f"{line['stall_share']:.0%}",
            *own,
        ]
        for line, own in listed[:_MOST_LINES]
    ]
    title = f"{wording.point(row)}, by line, as {_PROFILERS[row['profiled_by']]} counts" + f": {limit}" * bool(limit)
    header = ["step", "line", "source", "stalls", "access", "requests", "cost", "reason"]
    # The page is only so wide.
    is_needed = {"step": len({own[0] for own in cells}) > 1, "stalls": row["profiled_by"] == "nsight"}
    kept = [at for at, name in enumerate(header) if is_needed.get(name, True)]
    numeric = [place for place, at in enumerate(kept) if header[at] in ("stalls", "requests")]
    shown = [[own[at] for at in kept] for own in (header, *cells)]
    return Table(title, shown[0], shown[1:], numeric, len(listed) - len(cells))

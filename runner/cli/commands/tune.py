"""`tune`: searches a sweep for its fastest point, and saves that as an experiment."""

import itertools
import re
import shlex
from collections import ChainMap
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from runner.analysis import wording
from runner.cli import result_view, terminal
from runner.cli.json_rows import WriteRow, json_rows
from runner.cli.parser import Parser, split_key
from runner.cli.progress import Progress
from runner.config.kernel_fields import as_key
from runner.config.overrides import Overrides
from runner.config.request import build_request
from runner.spec.errors import ConfigError, abbreviated
from runner.spec.language.values import parse_file_stem
from runner.spec.points import Request
from runner.spec.settings import Reach, Settings, nested
from runner.studies.options import TIME, parse_budget, parse_objective
from runner.studies.tune import DEFAULT_BUDGET_S, tune
from runner.studies.tuner import PLACING_COLUMNS, Finalist, Standings
from runner.sweep.events import Stored
from runner.sweep.provenance import chosen_keys, to_yaml


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="python -m runner tune",
        description=f"Searches a sweep for its fastest point, for budget={DEFAULT_BUDGET_S} seconds.",
        epilog="example: python -m runner tune kernel=sum block=256,512,1024 params.items=1,2,4,8 budget=30",
    )
    parser.add_argument(
        "words", nargs="*", metavar="key=values", help="as after -m, budget=SECONDS, objective=energy_j"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="implied")
    parser.add_argument("--save", metavar="NAME", help="the winner's experiment (default: KERNEL_tuned)")
    parser.add_config_dir()
    parser.add_json()
    options = parser.parse_intermixed_args(arguments)
    if options.save is not None:
        check_name(options.save)
    seconds, words = split_key(options.words, "budget", DEFAULT_BUDGET_S)
    column, words = split_key(words, "objective", TIME)
    budget, objective = parse_budget(seconds), parse_objective(column)
    request = build_request(Overrides.from_words(words, multirun=True, config_dirs=options.config_dir))
    with json_rows(options.json) as write_row:
        return _tune(request, budget, objective, options.save, write_row)


def _tune(request: Request, budget: float, objective: str, name: str | None, write_row: WriteRow) -> int:
    all_standings: list[Standings] = []
    rows = []
    try:
        with Progress() as progress, closing(tune(request, budget, objective)) as events:
            for event in events:
                if isinstance(event, Standings):
                    all_standings.append(event)
                    continue
                progress.show(event)
                if isinstance(event, Stored):
                    rows.append(event.row)
    finally:
        placings = {row["run_id"]: placing for standings in all_standings for row, placing in standings.placings}
        for row in rows:
            write_row(row | placings.get(row["run_id"], dict.fromkeys(PLACING_COLUMNS)))
    for standings in all_standings:
        _show(standings)
    result_view.show_warnings([finalist.row for standings in all_standings for finalist in standings.finalists])
    terminal.out.print(terminal.text(f"{progress.tally}; saved to {request.points[0].output.rstrip('/')}/"))
    decided = [standings for standings in all_standings if standings.finalists]
    if decided:
        _save(decided, name, request)
    return progress.exit_code or int(len(decided) < len(all_standings))


def _show(standings: Standings) -> None:
    whole = standings.tried == standings.admitted
    tried = f"all {standings.tried:,}" if whole else f"{standings.tried:,} of {standings.admitted:,}"
    if not standings.finalists:
        terminal.out.print(f"\ntried {tried} points, with no winner: only a point that is ok every time can win")
        return
    terminal.out.print(f"\ntried {tried} points; the finalists, measured again in turn:")
    terminal.print_table(
        [
            [
                wording.point(finalist.row),
                f"{wording.figure(finalist.time.median, 4)} ms",
                *([f"{wording.figure(1e3 * finalist.energy.median, 4)} mJ"] if finalist.energy else []),
                f"± {finalist.score.relative_error:.1%}",
                _remarks(finalist, standings.finalists[0]),
            ]
            for finalist in standings.finalists
        ],
        right=[1],
        indent="  ",
    )


def _remarks(finalist: Finalist, winner: Finalist) -> str:
    behind = f"{finalist.score.median / winner.score.median - 1:.1%} {'more' if finalist.energy else 'slower'}"
    remarks = {
        "winner": finalist is winner,
        "tied": finalist.tied,
        "default": finalist.default,
        behind: finalist.default and finalist is not winner and not finalist.tied,
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)


def _save(all_standings: Sequence[Standings], name: str | None, request: Request) -> None:
    winners = [standings.finalists[0] for standings in all_standings]
    name = name or re.sub(r"[^\w-]", "_", Path(parse_file_stem(winners[0].point.kernel)).name) + "_tuned"
    about = f"The {'most frugal' if winners[0].energy else 'fastest'} that tune found on {winners[0].row['device']}"
    # The overrides that were swept are part of what was found. The rest stay on the command line.
    fixed = [word for word in request.points[0].overrides if all(word in point.overrides for point in request.points)]
    points = [
        replace(winner.point, overrides=tuple(word for word in winner.point.overrides if word not in fixed))
        for winner in winners
    ]
    path = save_experiment(name, about, points)
    command = shlex.join(["python", "-m", "runner", f"experiment={path.stem}", *fixed, *request.rerun_arguments])
    terminal.out.print(terminal.text(f"wrote {path}; run it with: {command}"))


_FOLDER = Path("experiments")


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        raise ConfigError(f"'{abbreviated(name)}' cannot name an experiment: use letters, digits, _ and -")


def save_experiment(name: str, about: str, points: Sequence[Settings]) -> Path:
    """Overwrites nothing: a name that is taken gets a number."""
    keys = [chosen_keys(point, Reach.POINT) for point in points]
    fields = [dict(ChainMap(*map(as_key, reversed(point.overrides)))) for point in points]
    blocks = [own | {key: [value] for key, value in edited.items()} for own, edited in zip(keys, fields, strict=True)]
    text = to_yaml({"about": about} | (nested(keys[0]) | fields[0] if len(points) == 1 else {"sweep": blocks}))
    stems = (name if number == 1 else f"{name}_{number}" for number in itertools.count(1))
    try:
        _FOLDER.mkdir(exist_ok=True)
        taken = {path.stem for path in _FOLDER.iterdir()}
        path = _FOLDER / f"{next(stem for stem in stems if stem not in taken)}.yaml"
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"cannot write to {_FOLDER}/ ({error.strerror}); the experiment is:\n{text}") from None
    return path

"""The one loop of all plans: take a folder, search until something ends it, and save the answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Generic, NoReturn, TypeVar, cast

from filelock import FileLock, Timeout

from agentsim.errors import AgentsimError, BadInput, CannotRun
from agentsim.planning.inputs import Inputs, digest_of
from agentsim.planning.plan import Cover, Plan, plan_type
from agentsim.planning.points import doubt_of_reuse
from agentsim.planning.series import OutOfTime, Series
from agentsim.planning.study import Study
from agentsim.records.files import as_json, to_plain, write_text, writing
from agentsim.records.folders import check_unused, clear, new_folder
from agentsim.records.journal import SCENARIO
from agentsim.records.warnings import RunWarning
from agentsim.reports.pages import write_page
from agentsim.reports.redrawing import pages_folder
from agentsim.reports.saved import load
from agentsim.runtime.interrupts import on_signals

Answer = TypeVar("Answer", bound=Plan)

BUDGET_SPENT = RunWarning("budget_spent", "The budget ran out; this answer is from the runs that had ended.")
_INTERRUPTED = RunWarning("interrupted", "It was interrupted; this answer is from the runs that had ended.")
_PAGES = ("report.html", "report.md")


class Question(ABC, Generic[Answer]):
    """It is checked as it is made, and keeps what it learns, so that it can answer at any moment."""

    kind: ClassVar[str]
    resumes: ClassVar[bool] = False  # whether it keeps its runs one by one, and goes on in its own folder
    editable: ClassVar[bool] = False  # whether one of its files is a scenario for the user to take further
    study: Study

    @property
    def has_slo(self) -> bool:
        return bool(self.study.slo)

    def prepare(self, series: Series) -> None:
        """Fetches what it needs, and says how long it will take. Nothing has been written yet."""

    @abstractmethod
    def search(self, series: Series) -> None: ...

    @abstractmethod
    def answer(self, ending: RunWarning | None) -> Answer:
        """`ending` says why the search did not finish."""

    def files(self, plan: Answer) -> dict[str, str]:
        """By name, what its folder holds besides the summary and the pages."""
        return {SCENARIO: as_json(self.study.scenario.resolved())}

    def inputs(self) -> tuple[Sequence[Study], object]:
        """All that its answer depends on: what it plays, and its own settings."""
        return [self.study], None


@dataclass(frozen=True)
class Answered(Generic[Answer]):
    plan: Answer
    folder: Path | None  # where its summary was saved
    unsaved: AgentsimError | None = None  # to be raised once the answer has been shown
    broken: bool = False  # a part of it could not be run


def ask(
    question: Question[Answer],
    series: Series | None = None,
    out: Path | None = None,
    *,
    saving: bool = True,
    overwrite: bool = False,
    update: bool = False,
    cover: Cover | None = None,
) -> Answered[Answer]:
    """`update` is `overwrite`, but for an earlier answer from the same inputs, which stands.

    Raises BadInput, and CannotRun if no run could be made.
    """
    series, summary = series or Series(), f"{question.kind}.json"
    resuming = question.resumes and not overwrite
    reusing = resuming or (update and not overwrite)
    earlier = out if reusing and out and (out / summary).is_file() else None
    replacing = overwrite or earlier is not None
    check_unused(out, replacing, editable=question.editable)
    question.prepare(series)
    inputs = _digest(question, cover) if update else None
    with _own_folder(question, out, replacing) if saving else nullcontext() as folder:
        if (
            earlier
            and inputs
            and (kept := load(plan_type(question.kind), earlier / summary)).inputs == inputs
        ):
            series.say(f"The answer in {earlier} was made from these very inputs. --overwrite runs it again.")
            kept = replace(kept, warnings=[*doubt_of_reuse(kept.points), *kept.warnings])
            return Answered(cast(Answer, kept), earlier)
        if folder and not resuming:  # at once, so that the old answer is never taken for the new one
            clear(folder, editable=question.editable)
        # A signal ends the search, and one that comes later must not lose what the search found.
        with on_signals(series.interrupted.set):
            series.folder = folder
            ending = _search(question, series)
            plan = worded(question, ending, cover)
            plan = replace(plan, inputs=None if ending else inputs, samples=series.samples)
            if folder is None:
                return Answered(plan, None, broken=plan.is_broken)
            try:
                if not question.resumes:
                    check_unused(folder)  # a run knows nothing of the lock
                save(folder, plan, question.files(plan))
            except AgentsimError as error:
                return Answered(plan, folder if (folder / summary).exists() else None, error)
            return Answered(plan, folder, broken=plan.is_broken)


def worded(question: Question[Answer], ending: RunWarning | None, cover: Cover | None = None) -> Answer:
    plan = replace(question.answer(ending), interrupted=ending is _INTERRUPTED, **vars(cover or Cover()))
    return replace(plan, answer=plan.sentence())


def save(folder: Path, plan: Plan, files: dict[str, str], pages: bool = True) -> None:
    """Files that are up to date are left alone, for whatever goes by their times. Raises CannotRun."""
    files = files | {f"{plan.kind}.json": as_json(to_plain(plan))}  # last, for whatever goes by its time
    if changed := {name: text for name, text in files.items() if not _holds(folder / name, text)}:
        _remove(folder, _PAGES)  # so that a stop part-way leaves no page of other figures
    for name, text in changed.items():
        write_text(folder / name, text)
    if pages and not all((folder / name).is_file() for name in _PAGES):
        write_page(folder, plan.page())


def redraw(file: Path, out: Path | None, overwrite: bool = False) -> Answered[Plan]:
    """The pages of a saved plan, in its own folder or a new one. Raises BadInput and CannotRun."""
    plan = load(plan_type(file.stem), file)
    folder = pages_folder(file.parent, out, overwrite)
    write_page(folder, plan.page())
    return Answered(plan, folder)


def _search(question: Question[Answer], series: Series) -> RunWarning | None:
    try:
        with on_signals(_interrupt):
            question.search(series)
    except KeyboardInterrupt:
        series.interrupted.set()
        return _INTERRUPTED
    except OutOfTime:
        return BUDGET_SPENT
    except CannotRun as error:
        ending = RunWarning("run_failed", f"It ended at a run that could not go on: {error}")
        if not any(point.turns.answered for point in question.answer(ending).points):
            raise
        return ending
    return None


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt


@contextmanager
def _own_folder(question: Question[Answer], out: Path | None, replacing: bool) -> Iterator[Path]:
    """For this process alone. The lock goes with the process, so a plan that was killed blocks no other."""
    name = f"{question.study.scenario.name}-{question.kind}"
    folder = out if replacing and out and out.is_dir() else new_folder(out, name)
    lock = FileLock(folder / ".lock", timeout=0)
    with writing(folder):
        try:
            lock.acquire()
        except Timeout:
            raise BadInput(f"--out: another plan is being made in {folder}; name another folder") from None
    try:
        if not replacing:
            check_unused(folder)  # another may have ended while this one was being prepared
        yield folder
    finally:
        lock.release()


def _digest(question: Question[Answer], cover: Cover | None) -> str:
    (studies, settings), inputs = question.inputs(), Inputs()
    return digest_of(settings, cover, [inputs.digest(study) for study in studies])


def _remove(folder: Path, names: Sequence[str]) -> None:
    with writing(folder):
        for name in names:
            (folder / name).unlink(missing_ok=True)


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()

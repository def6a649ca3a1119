"""The one rule for outputs: never replace an input, and replace only what Registra wrote."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError, RegistraError
from .paths import absolute
from .written_record import RECORD_NAME, Record, digest_of

Consent = bool | Collection[Path]
"""Which files may be replaced although Registra did not write them: all, none, or those listed."""

_STAGING = ".registra-staging-"
_ABANDONED_AFTER_S = 24 * 3600
_MOST_NAMED = 8


class ForeignFiles(RegistraError):
    """Outputs would replace files that Registra did not write. Nothing was changed."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(paths)
        self.paths = list(paths)

    @property
    def problem(self) -> str:
        """A sentence that names the files."""
        folder = Path(os.path.commonpath([path.parent for path in self.paths]))
        names = ", ".join(str(path.relative_to(folder)) for path in self.paths[:_MOST_NAMED])
        if rest := self.paths[_MOST_NAMED:]:
            names += f" and {len(rest):,} more"
        edited = "they were" if self.paths[1:] else "it was"
        return f"Registra has no record of writing {names} in {folder}, or {edited} edited since."

    def __str__(self) -> str:
        them = "them" if self.paths[1:] else "it"
        return f"{self.problem} Choose another place, or add --replace-files to replace {them}."


@dataclass(frozen=True)
class SearchedFolder:
    """A folder in which a reader would take a new file for an input.

    Attributes
    ----------
    holds
        What the folder's files are, in words, such as "the B-scans".
    takes
        Whether the reader would take a file of this name.
    """

    path: Path
    holds: str
    takes: Callable[[Path], bool]


Input = Path | SearchedFolder
"""A file that is read, or a folder that is searched for such files."""


class Destination:
    """A folder that a command writes to.

    Parameters
    ----------
    inputs
        Lists what the command reads. It is called for each check, since the list can be very long.
    predates_record
        Whether a file that the record has never named is certainly Registra's.
    """

    def __init__(
        self,
        folder: Path,
        inputs: Callable[[], Iterable[Input]] = tuple,
        replace_files: Consent = False,
        predates_record: Callable[[Path], bool] = lambda path: False,
    ) -> None:
        self.folder = absolute(folder)
        self._inputs, self._consent = inputs, replace_files
        self._predates_record = predates_record
        self._record = Record(self.folder)

    def _is_ours(self, path: Path) -> bool:
        """Whether a file in the folder is as Registra wrote it."""
        if self._record.has_name(path):
            return self._record.has_file(path)
        return path.is_file() and self._predates_record(path)

    def check(self, targets: Iterable[Path]) -> None:
        """Raise unless each of these files in the folder may be written, replaced or removed."""
        targets = sorted(set(targets))
        self.check_inputs(targets)
        self._check_owner(targets)

    def check_inputs(self, targets: Sequence[Path]) -> None:
        """Raise if one of these is an input or a project, or would be read as an input later."""
        by_identity: dict[Hashable, Path] = {}
        by_folder: dict[Hashable, list[Path]] = {}
        for target in targets:
            real = Path(os.path.realpath(target))
            for spelling in {target, real}:
                if spelling.suffix.casefold() == ".registra" or spelling.name == RECORD_NAME:
                    reason = "that is the name of a project's file, which no output may take."
                    raise InputError(target, reason)
                by_folder.setdefault(_identity(spelling.parent), []).append(spelling)
            by_identity[_identity(target)] = target
        dropped_in = None
        for each in self._inputs() if targets else ():
            if isinstance(each, SearchedFolder):
                taken = filter(each.takes, by_folder.get(_identity(each.path), ()))
                dropped_in = dropped_in or next(((path, each) for path in taken), None)
            elif clash := by_identity.get(_identity(each)):
                reason = "it is an input, and inputs are never replaced. Choose another place."
                raise InputError(clash, reason)
        if dropped_in:
            path, folder = dropped_in
            reason = f"among {folder.holds} in {folder.path}, it would be read as one of them."
            raise InputError(path, f"{reason} Choose another folder.")

    def claim(self, target: Path, content: bytes, aside: bool = False) -> None:
        """Record a file that is about to be written. `check` must have passed it before."""
        self._check_owner([target])  # It may have been edited while the command worked.
        with _saving(target):
            self._record.add({target: digest_of(content)}, [target] * aside)

    def remove(self, target: Path) -> None:
        """Delete a file, if it is there. `check` must have passed it before."""
        self._check_owner([target])
        target.unlink(missing_ok=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a hidden folder to write in. What is not published from it is thrown away."""
        # The nearest folder that exists is on the same disk, and a refusal then creates none.
        nearest = next(filter(os.path.exists, (self.folder, *self.folder.parents)), self.folder)
        staging = nearest / f"{_STAGING}{uuid.uuid4().hex[:12]}"
        try:
            with _saving(self.folder):
                staging.mkdir()
            _remove_abandoned(nearest)
            yield staging
        except InputError as error:
            if not error.path.is_relative_to(staging):
                raise
            reason = error.reason.replace(str(staging), str(self.folder))
            raise InputError(self.folder / error.path.relative_to(staging), reason) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def publish(self, staging: Path, aside: Callable[[Path], bool] = lambda path: False) -> None:
        """Move all the staged files into the folder, or none of them.

        `aside` says which of them must be skipped when the folder's images are listed later.
        """
        files = (file for file in sorted(staging.rglob("*")) if file.is_file())
        staged = {self.folder / file.relative_to(staging): file for file in files}
        digests = {target: digest_of(file) for target, file in staged.items()}
        # A file that already holds these very bytes loses nothing, whoever wrote it.
        changed = {
            target: file
            for target, file in staged.items()
            if not _has_content(target, file.stat().st_size, digests[target])
        }
        self.check(changed)
        with ExitStack() as undo:
            drafts = _move_beside_targets(changed, undo)
            with _saving(self.folder):
                self._record.add(digests, {*filter(aside, changed)})
            for draft, target in drafts.items():
                with _saving(target):
                    draft.replace(target)
            undo.pop_all()

    def _check_owner(self, targets: Sequence[Path]) -> None:
        existing = [target for target in targets if os.path.exists(target)]  # noqa: PTH110
        for target in existing:
            if not target.is_file():
                raise InputError(target, f"it is not a file, and an output in {target.parent} is.")
            if not os.access(target, os.W_OK):
                raise InputError(target, "the file is read-only.")
        if self._consent is True:
            return
        allowed = {*(self._consent or ())}
        if doubtful := [
            each for each in existing if each not in allowed and not self._is_ours(each)
        ]:
            self._record = Record(self.folder)  # Another run may have written them just now.
            if foreign := [each for each in doubtful if not self._is_ours(each)]:
                raise ForeignFiles(foreign)


def is_same_place(first: Path, second: Path) -> bool:
    """Whether two paths lead to one file or folder, which need not exist."""
    return _identity(first) == _identity(second)


def _identity(path: Path) -> Hashable:
    """Return a key that is the same for every link to a file, and every spelling of its name."""
    with suppress(OSError):
        if (status := path.stat()).st_ino:  # Some network drives have no inode numbers.
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def _has_content(path: Path, size: int, digest: str) -> bool:
    try:
        return path.is_file() and path.stat().st_size == size and digest_of(path) == digest
    except OSError:
        return False


def _move_beside_targets(staged: Mapping[Path, Path], undo: ExitStack) -> dict[Path, Path]:
    """Move files beside their targets, so only renames remain. Return each draft's target."""
    drafts = {}
    for target, file in staged.items():
        real = Path(os.path.realpath(target))  # Write through a link, not over it.
        draft = real.with_name(f"{_STAGING}{uuid.uuid4().hex[:12]}")
        with _saving(target):
            for folder in reversed([each for each in real.parents if not each.exists()]):
                folder.mkdir(exist_ok=True)
                undo.callback(_call_ignoring_errors, folder.rmdir)
            undo.callback(_call_ignoring_errors, draft.unlink)
            shutil.move(file, draft)
        with suppress(OSError):  # It is a new file, or the file system has no modes.
            shutil.copymode(real, draft)
        drafts[draft] = real
    return drafts


def _call_ignoring_errors(action: Callable[[], None]) -> None:
    with suppress(OSError):
        action()


@contextmanager
def _saving(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(path, f"it could not be saved in {path.parent} ({cause}).") from error


def _remove_abandoned(folder: Path) -> None:
    """Remove what killed processes left. A recent folder may be another process's export."""
    with suppress(OSError):
        for left in folder.glob(f"{_STAGING}*"):
            if time.time() - left.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(left) if left.is_dir() else left.unlink()

"""A sandbox's commands and files. All is done through bash, so that any back end can carry it."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from shlex import quote

from markethall.results.errors import InfrastructureError
from markethall.sandbox.keeper import Keeper
from markethall.sandbox.protocol import CommandError, CommandResult, TooLarge
from markethall.sandbox.runtime import POLL_SECONDS, Channel, HeadAndTail, Runtime, to_the_end
from markethall.sandbox.settings import COMMAND_SECONDS, OUTPUT_BYTES, PATIENCE_SECONDS, TRANSFER_BYTES

# The command arrives on stdin, so it may be of any length, and `pkill -f` does not find its own shell.
# The raised score makes the kernel kill a command, and not the keeper, when memory runs out.
_PRELUDE = (
    'IFS= read -r -d "" MARKETHALL_COMMAND; '
    "{{ ulimit -S -x {tag}; echo 1000 >/proc/self/oom_score_adj; "
    "[[ -d {scratch} && -d {workdir} ]] || mkdir -p {scratch} {workdir}; cd {workdir}; }} 2>/dev/null; "
    "printf '\\1'; "
)
_STARTED = b"\1"
_EVAL = 'eval "$MARKETHALL_COMMAND"'
_STATUS_DIGITS = 3
_KILLED = 137
_ERROR_BYTES = 1000


class Sandbox:
    """An isolated place in which to run commands and keep files.

    Any method may raise SandboxGone. Paths that are relative start at `workdir`.
    """

    def __init__(self, runtime: Runtime, keeper: Keeper) -> None:
        self._runtime, self._keeper = runtime, keeper

    @property
    def workdir(self) -> str:
        """Where each command starts."""
        return self._runtime.workdir

    @property
    def digest(self) -> str:
        """A reference to exactly the image that it runs, or "local"."""
        return self._runtime.digest

    @property
    def scratch(self) -> str:
        """A folder outside `workdir` for the harness's own files. Commands can reach it."""
        return self._runtime.scratch

    @property
    def bundle(self) -> str:
        """Where commands find the installed software that the sandbox was opened with, if any."""
        return self._runtime.bundle

    async def run(
        self,
        command: str,
        *,
        timeout: float | None = COMMAND_SECONDS,
        max_output: int = OUTPUT_BYTES,
        stdin: bytes = b"",
        stop_when_cut: bool = False,
        output: HeadAndTail | None = None,
    ) -> CommandResult:
        """Run bash text in a new shell. What it leaves in the background lives on.

        At the timeout, or when the caller is cancelled, it is killed with all that it started. Give
        `output`, in place of `max_output`, to have what it printed even then.
        """
        # A mark ends the output, since a process left in the background may hold the pipe open.
        # The shell's own command line spells it in two parts, or the output of `ps` would end there too.
        mark = secrets.token_hex(12)
        fed = f"head -c {len(stdin)} | ({_EVAL})" if stdin else f"({_EVAL}) </dev/null"
        body = f"exec 2>/dev/null; {fed} 2>&1; printf '{mark[0]}%s%0{_STATUS_DIGITS}d' {mark[1:]} $?"
        stream = await self._start(command, body)
        feeding = asyncio.create_task(stream.send(stdin))
        output, began = output or HeadAndTail(max_output), time.monotonic()
        exit_code, timed_out = None, False
        try:
            async with asyncio.timeout(timeout):
                exit_code = await stream.read_until(mark.encode(), output, stop_when_cut)
        except TimeoutError:
            timed_out = True
        finally:
            feeding.cancel()
            await stream.close(kill=exit_code is None)
        if exit_code in (None, _KILLED):
            await self._keeper.require_alive()
        seconds = time.monotonic() - began
        return CommandResult(
            exit_code, bytes(output.head), bytes(output.tail), output.cut_bytes, timed_out, seconds
        )

    async def capture(
        self,
        command: str,
        *,
        timeout: float = PATIENCE_SECONDS,
        max_bytes: int = TRANSFER_BYTES,
        stdin: bytes = b"",
    ) -> bytes:
        """Return the whole stdout of a command that must succeed. Raises CommandError or TooLarge."""
        errors_only_on_failure = (
            f"exec 3>&1; errors=$(exec 2>&1 >&3 3>&-; eval {quote(command)}) && exit; "
            'status=$?; printf "\\0%s" "$errors"; exit $status'
        )
        result = await self.run(
            errors_only_on_failure, timeout=timeout, max_output=max_bytes, stdin=stdin, stop_when_cut=True
        )
        if result.cut_bytes:
            raise TooLarge(f"more than {max_bytes:,} bytes came out of the sandbox")
        if result.timed_out:
            raise CommandError(f"a command in the sandbox did not end in {timeout:g} s")
        if result.exit_code:
            await self._keeper.require_alive()
            errors = result.output.rpartition(b"\0")[2][-_ERROR_BYTES:].decode(errors="replace")
            raise CommandError(f"a command in the sandbox failed with status {result.exit_code}: {errors}")
        return result.output

    async def read(self, path: str, *, max_bytes: int = TRANSFER_BYTES) -> bytes:
        """Return a file's bytes. Raises FileNotFoundError for what is no regular file, or TooLarge."""
        command = f"if [[ -f {quote(path)} ]]; then printf +; cat <{quote(path)}; fi"
        if found := await self.capture(command, max_bytes=max_bytes + 1):
            return found[1:]
        raise FileNotFoundError(path)

    async def write(self, path: str, content: bytes) -> None:
        """Create or replace a file, and the folders above it."""
        folder = path.rpartition("/")[0] or "."
        await self.capture(f"mkdir -p -- {quote(folder)} && cat >{quote(path)}", stdin=content)

    async def snapshot(self, folder: str = ".", *, max_bytes: int = TRANSFER_BYTES) -> bytes:
        """Return a tar archive of the folder. Raises TooLarge."""
        # Status 1 says only that a file changed while it was read.
        command = f"cd -- {quote(folder)} && {{ tar -cf - . || [[ $? == 1 ]]; }}"
        return await self.capture(command, max_bytes=max_bytes)

    async def restore(self, snapshot: bytes, folder: str = ".") -> None:
        """Make the folder hold exactly what the archive does."""
        await self.capture(
            f"mkdir -p -- {quote(folder)} && cd -- {quote(folder)} && shopt -s dotglob && "
            "rm -rf -- * && tar --no-same-owner -xpf -",
            stdin=snapshot,
        )

    @asynccontextmanager
    async def spawn(self, command: str) -> AsyncIterator["Process"]:
        """Start bash text to talk to. On leaving, it is killed with all that it started."""
        stream = await self._start(command, _EVAL)
        try:
            yield stream
        finally:
            await stream.close(kill=True)

    async def stop_processes(self) -> None:
        """Kill all that earlier commands left running."""
        await self._keeper.kill()

    async def _start(self, command: str, body: str) -> "Process":
        text = command.replace("\0", "").encode(errors="replace") + b"\0"
        places = {"scratch": quote(self.scratch), "workdir": quote(self.workdir)}
        for _ in range(2):
            tag = self._keeper.new_tag()
            channel = await self._runtime.execute(["bash", "-c", _PRELUDE.format(tag=tag, **places) + body])
            stream = Process(self._keeper, channel, tag)
            if await stream.begin(text):
                return stream
            await self._keeper.require_alive()
            # The command never began. Earlier ones may have used up the pids or the memory.
            await self.stop_processes()
        raise CommandError("bash no longer starts in the sandbox")


class Process:
    """A two-way stream to a process inside. Put `asyncio.timeout` around a wait for it."""

    def __init__(self, keeper: Keeper, channel: Channel, tag: str) -> None:
        self._keeper, self._channel, self._tag = keeper, channel, tag
        self._unread = bytearray()

    @property
    def stderr(self) -> bytes:
        """The head and tail of what it has written there, as far as its output has been read."""
        return self._channel.stderr.joined()

    async def begin(self, command: bytes) -> bool:
        """Hand over the command, and say whether its shell answered."""
        first = b""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self.send(command)
                first = await self._channel.receive()
        except TimeoutError:
            raise InfrastructureError("the sandbox does not answer") from None
        finally:
            if not first.startswith(_STARTED):
                await self.close(kill=True)
        self._unread += first[1:]
        return first.startswith(_STARTED)

    async def send(self, data: bytes) -> None:
        """Write to its stdin. What is sent to a process that has ended is dropped."""
        await self._channel.send(data)

    async def _read_more(self) -> bool:
        data = await self._channel.receive()
        self._unread += data
        if not data:
            await self._keeper.require_alive()
        return bool(data)

    def _take(self, count: int) -> bytes:
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    async def read_until(self, mark: bytes, output: HeadAndTail, stop_when_cut: bool) -> int | None:
        """Move what comes before the mark to `output`, and return the status that follows it."""
        ending = len(mark) + _STATUS_DIGITS
        try:
            while not 0 <= (at := self._unread.find(mark)) <= len(self._unread) - ending:
                output.add(self._take(max(0, len(self._unread) - ending)))
                if stop_when_cut and output.cut_bytes:
                    return None
                if not await self._read_more():
                    return await self._exit_code()
            output.add(self._take(at))
            status = self._take(ending)[len(mark) :]
            self._unread.clear()
            return int(status) if status.isdigit() else _KILLED
        finally:
            output.add(self._take(len(self._unread)))

    async def readline(self, max_bytes: int = TRANSFER_BYTES) -> bytes:
        """Return the next line of its stdout, or b"" at the end. Raises TooLarge or SandboxGone."""
        searched = 0
        while (at := self._unread.find(b"\n", searched, max_bytes)) < 0:
            searched = len(self._unread)
            if searched > max_bytes:
                raise TooLarge(f"a line of more than {max_bytes:,} bytes came out of the sandbox")
            if not await self._read_more():
                return self._take(searched)
        return self._take(at + 1)

    async def wait(self) -> int:
        """Drop the rest of its stdout, and return its exit code."""
        while await self._read_more():
            self._unread.clear()
        return await self._exit_code()

    async def _exit_code(self) -> int:
        while (code := await self._channel.exit_code()) is None:
            await asyncio.sleep(POLL_SECONDS)
        return code

    async def close(self, *, kill: bool) -> None:
        try:
            if kill:
                self._channel.kill()
                await to_the_end(self._keeper.kill(self._tag))
        finally:
            self._channel.close()

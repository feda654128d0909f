"""What every back end must do."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from markethall.sandbox import CommandError, SandboxSettings, TooLarge, open_sandbox
from support.images import python_image

EVERY_BYTE = bytes(range(256))


@pytest.fixture(scope="module", params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def settings(request):
    if request.param == "local":
        return SandboxSettings(backend="local")
    return SandboxSettings(image=python_image(), pull=False)


@pytest.fixture(scope="module")
def shared_sandbox(settings):
    with asyncio.Runner() as runner, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "canary-key")
        opening = open_sandbox(settings)
        yield runner.run(opening.__aenter__()), runner.run
        runner.run(opening.__aexit__(None, None, None))


@pytest.fixture
def box(shared_sandbox):
    return shared_sandbox[0]


@pytest.fixture
def wait(shared_sandbox):
    return shared_sandbox[1]


def still_running(box, wait, pid_file):
    states = f"for pid in $(cat {pid_file}); do grep -s '^State' /proc/$pid/status; done | grep -vc zombie"
    return int(wait(box.run(f"sleep 0.1; {states}")).text)


def test_output_comes_in_order_with_the_exit_code(box, wait):
    result = wait(box.run("echo one; echo two >/dev/stderr; printf '\\xff'; pwd >&2; exit 3"))
    assert result.output == b"one\ntwo\n\xff" + box.workdir.encode() + b"\n"
    assert (result.exit_code, result.timed_out, result.cut_bytes) == (3, False, 0)
    assert "\ufffd" in result.text


def test_a_command_may_be_long_or_broken_and_reads_nothing_by_default(box, wait):
    assert wait(box.run(f"x={'a' * 200_000}; echo ${{#x}}; cat")).output == b"200000\n"
    assert wait(box.run("echo 'unclosed")).exit_code not in (0, None)


def test_files_keep_every_byte(box, wait):
    for content in (EVERY_BYTE * 2000 + b"\r\n\n\n", b""):
        wait(box.write("-odd 'dir'/$(name)\n", content))
        assert wait(box.read("-odd 'dir'/$(name)\n")) == content


def test_reading_refuses_what_is_absent_or_too_large(box, wait):
    wait(box.run("mkfifo pipe; head -c 100000 /dev/zero >large"))
    for path in ("absent", "pipe", "."):
        with pytest.raises(FileNotFoundError):
            wait(box.read(path))
    with pytest.raises(TooLarge):
        wait(box.read("large", max_bytes=99_999))
    assert len(wait(box.read("large", max_bytes=100_000))) == 100_000


def test_capture_gives_stdout_alone_or_raises_with_stderr(box, wait):
    assert wait(box.capture("echo noise >&2; cat", stdin=EVERY_BYTE)) == EVERY_BYTE
    with pytest.raises(CommandError, match=r"status 4: the cause$"):
        wait(box.capture("echo out; echo the cause >&2; exit 4"))


def test_a_restored_folder_is_as_it_was(box, wait):
    wait(box.run("mkdir -p f/sub; echo a >f/sub/a; chmod 755 f/sub/a; ln -s sub/a f/link; echo h >f/.hidden"))
    snapshot = wait(box.snapshot("f"))
    wait(box.run("rm -r f/sub f/.hidden; echo new >f/.new"))
    wait(box.restore(snapshot, "f"))
    listing = wait(box.run("cd f; LC_ALL=C ls -A; readlink link; test -x sub/a && cat link"))
    assert listing.text.split() == [".hidden", "link", "sub", "sub/a", "a"]


@pytest.mark.slow
def test_a_timeout_kills_the_whole_tree_and_spares_earlier_commands(box, wait):
    wait(box.run("sleep 60 >/dev/null & echo $! >earlier"))
    stubborn = """trap '' TERM; echo started; echo $BASHPID >pids
        sleep 60 & echo $! >>pids
        (setsid env -i sleep 60 & echo $! >>pids)
        while :; do sleep 1; done"""
    result = wait(box.run(stubborn, timeout=1))
    assert (result.output, result.timed_out, result.exit_code) == (b"started\n", True, None)
    assert len(wait(box.read("pids")).split()) == 3
    assert (still_running(box, wait, "pids"), still_running(box, wait, "earlier")) == (0, 1)
    wait(box.stop_processes())
    assert still_running(box, wait, "earlier") == 0


def test_a_background_process_does_not_hold_a_command_up(box, wait):
    result = wait(box.run("sleep 60 & echo done", timeout=30))
    assert (result.output, result.exit_code) == (b"done\n", 0)


def test_output_is_cut_to_its_ends_and_the_cut_is_counted(box, wait):
    whole = "".join(f"{n}\n" for n in range(1, 100_001)).encode()
    result = wait(box.run("seq 100000", max_output=100))
    assert (result.head, result.tail, result.cut_bytes) == (whole[:50], whole[-50:], len(whole) - 100)
    assert f"{len(whole) - 100:,} bytes cut" in result.text


@pytest.mark.slow
def test_endless_output_stays_bounded(box, wait):
    result = wait(box.run("yes", timeout=0.5, max_output=100))
    assert result.timed_out and result.cut_bytes > 0 and len(result.head + result.tail) == 100
    stopped = wait(box.run("yes", max_output=100, stop_when_cut=True))
    assert (stopped.timed_out, stopped.exit_code) == (False, None)


def test_cancelling_a_command_kills_it(box, wait):
    async def cancel():
        running = asyncio.create_task(box.run("echo $BASHPID >cancelled; sleep 60"))
        await box.run("until [ -s cancelled ]; do sleep 0.02; done")
        running.cancel()
        await asyncio.wait([running])

    wait(cancel())
    assert still_running(box, wait, "cancelled") == 0


def test_a_command_that_kills_its_own_shell_only_fails(box, wait):
    assert wait(box.run("kill -9 $$")).exit_code == 137
    assert wait(box.run("echo fine")).output == b"fine\n"


def test_a_stream_goes_both_ways(box, wait):
    async def talk():
        program = "import sys\nfor _ in 'ab': print(input().upper(), flush=True)\nsys.exit('oops')"
        async with box.spawn(f'python3 -c "{program}"') as process:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(process.readline(), 0.05)
            lines = []
            for line in (b"one\n", b"x" * 300_000 + b"\n"):
                await process.send(line)
                lines.append(await process.readline())
            return lines, await process.readline(), await process.wait(), process.stderr

    assert wait(talk()) == ([b"ONE\n", b"X" * 300_000 + b"\n"], b"", 1, b"oops\n")


def test_a_stream_bounds_its_lines_and_ends_with_its_block(box, wait):
    async def flood():
        async with box.spawn("sleep 60 & echo $! >spawned; cat /dev/zero") as process:
            await process.readline(1000)

    with pytest.raises(TooLarge):
        wait(flood())
    assert still_running(box, wait, "spawned") == 0


def test_no_key_is_in_the_environment(box, wait):
    environment = wait(box.run("env")).text
    assert "PATH=" in environment and "canary-key" not in environment


def test_a_deleted_folder_does_not_stop_later_commands(box, wait):
    wait(box.run('rm -rf "$PWD"'))
    assert wait(box.run("pwd")).text.strip() == box.workdir


@pytest.mark.slow
def test_sandboxes_run_side_by_side_while_the_default_pool_is_full(settings):
    async def one(number):
        async with open_sandbox(settings) as sandbox:
            await sandbox.write("mine", str(number).encode())
            await all_written.wait()
            return int(await sandbox.read("mine"))

    async def many():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        done = []
        blocker = loop.run_in_executor(None, lambda: [time.sleep(0.05) for _ in iter(done.__len__, 1)])
        try:
            return await asyncio.wait_for(asyncio.gather(*map(one, range(3))), 120)
        finally:
            done.append(True)
            await blocker

    all_written = asyncio.Barrier(3)
    assert asyncio.run(many()) == [0, 1, 2]


def test_a_listing_of_processes_does_not_end_a_commands_output(box, wait):
    result = wait(box.run("cat /proc/$$/cmdline; echo; echo after"))
    assert (result.exit_code, result.text.splitlines()[-1]) == (0, "after")

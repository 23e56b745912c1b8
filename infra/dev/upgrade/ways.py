"""The three ways through an upgrade. Each starts from a fresh installation of the old build."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sandbox import PROJECT, Sandbox, expect
from target import Target, control, until

from upgrade.builds import Build
from upgrade.history import Histories
from upgrade.old_command import check_all_is_well, check_everyday_commands
from upgrade.work import EndingCanary, Work, for_each, lasting_work

HANDLERS = ("invoke", "provider", "schedule", "stack-event", "upload", "wake")


def by_install(sandbox: Sandbox, old: Build, new: Build) -> None:
    work = [*lasting_work(sandbox, "old"), EndingCanary(sandbox, "old-canary", step_seconds=20)]
    apply_policy(sandbox, work)
    histories = begin(work)
    replace(sandbox, command=new.command).hotdrop("install", "--package", str(new.package))
    expect_served_by(sandbox, new)
    finish(sandbox, work, histories)


def by_self_deployment(sandbox: Sandbox, old: Build, new: Build) -> None:
    work = [*lasting_work(sandbox, "old"), EndingCanary(sandbox, "old-canary", step_seconds=35)]
    apply_policy(sandbox, work)
    own = with_new_template(sandbox)
    histories = begin(work)
    pushed = sandbox.hotdrop("push", str(new.package), "--target", "self")
    expect("the new build's route", pushed["route"], "hotswap")
    expect_served_by(sandbox, new)
    finish(sandbox, work, histories)

    # The new build settles the hotswap by which the old one deployed it.
    expect("self: settled", own.run("settle")["settled"], True)
    expect_served_by(sandbox, new)
    expect("doctor", sandbox.hotdrop("doctor")["healthy"], True)


def taken_back(sandbox: Sandbox, old: Build, new: Build) -> None:
    old_work = lasting_work(sandbox, "old")
    new_work = [*lasting_work(sandbox, "new"), EndingCanary(sandbox, "new-canary", step_seconds=20)]
    work = [*old_work, *new_work]
    apply_policy(sandbox, work)
    own = with_new_template(sandbox)
    old_histories = begin(old_work)

    # The proof waits a minute for its upload to be heard, and the new build serves meanwhile.
    proof_uploads = {"service": "event", "operation": "s3", "resource": "*/self/proof/*"}
    with lasting_fault(sandbox, proof_uploads, {"kind": "drop"}):
        dropped = own.upload("bootstrap.zip", new.package.read_bytes())
        all_but_wake = [handler for handler in HANDLERS if handler != "wake"]
        until("the new build to serve", lambda: handlers_on(sandbox, new) == all_but_wake)
        mark = control(sandbox, "calls")["next"]
        for_each(old_work, have_state_rewritten)
        new_histories = begin(new_work)
        expect("states that the upload handler did not write", unwritten(sandbox, work, mark), [])
        expect("handlers still on the new build", handlers_on(sandbox, new), all_but_wake)

        checks = {"operation": "Invoke", "caller": "hotdrop-*", "resource": "hotdrop-upload*"}
        failure = {"status": 400, "code": "InvalidRequestContentException", "message": "Broken"}
        with lasting_fault(sandbox, checks, {"kind": "error", **failure}):
            expect("self: error", dropped.reaches("rolled_back")["error"]["code"], "proof_failed")
    expect_served_by(sandbox, old)
    finish(sandbox, work, old_histories, new_histories)


def apply_policy(sandbox: Sandbox, work: Sequence[Work]) -> None:
    sandbox.apply_policy({one.stack.key: one.policy for one in work})


def with_new_template(sandbox: Sandbox) -> Target:
    """The template goes first, as docs/self-deployment.md says, since the build may need it."""
    own = Target(sandbox, "self")
    own.run("import")
    sandbox.hotdrop("push", str(PROJECT / "infra" / "deployer.yaml"), "--target", "self")
    return own


def begin(work: Sequence[Work]) -> Histories:
    for_each(work, lambda one: one.begin())
    return Histories([one.stack for one in work])


def finish(sandbox: Sandbox, work: Sequence[Work], *histories: Histories) -> None:
    for_each(work, lambda one: one.check_under_way())
    # The other checks run while the canary that ends by itself takes its time.
    timed = [one for one in work if isinstance(one, EndingCanary)]
    for_each([one for one in work if one not in timed], lambda one: one.finish())
    check_everyday_commands(work[0].stack)
    for_each(timed, lambda one: one.finish())
    for earlier in histories:
        earlier.check_intact()
    check_all_is_well(sandbox, [one.stack for one in work])


def have_state_rewritten(work: Work) -> None:
    """A refused drop makes the deployer write the state again, and leaves the work under way."""
    work.stack.drop_code("refused", "Unknown").reaches("rejected")


def unwritten(sandbox: Sandbox, work: Sequence[Work], mark: int) -> list[str]:
    """The stacks whose state the upload handler has not written since the call log's mark."""
    written = {
        call["resource"].partition("/")[2]
        for call in control(sandbox, f"calls?since={mark}")["calls"]
        if (call["caller"], call["operation"], call["status"])
        == ("hotdrop-upload", "PutObject", 200)
    }
    return [one.stack.name for one in work if f"targets/{one.stack.key}/state.json" not in written]


def handlers_on(sandbox: Sandbox, build: Build) -> list[str]:
    """The handlers whose alias serves this build."""
    functions = sandbox.client("lambda")

    def served(handler: str) -> object:
        found = functions.get_function(FunctionName=f"hotdrop-{handler}", Qualifier="live")
        return found["Configuration"]["CodeSha256"]

    return [handler for handler in HANDLERS if served(handler) == build.sha256]


def expect_served_by(sandbox: Sandbox, build: Build) -> None:
    expect(f"handlers on {build.package.name}", handlers_on(sandbox, build), list(HANDLERS))


@contextmanager
def lasting_fault(sandbox: Sandbox, match: object, effect: object) -> Iterator[None]:
    rule = control(sandbox, "faults", {"match": match, "times": None, "effect": effect})
    yield
    control(sandbox, f"faults/{rule['id']}", method="DELETE")

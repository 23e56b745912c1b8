"""One aliased function, beside the floor and each peer."""

from collections.abc import Callable
from contextlib import ExitStack

from bench import cloud, deployer, goals, peers
from bench.floor import Floor
from bench.options import Options
from bench.results import Check, Result, duration, ratio
from bench.rounds import in_turn
from bench.workload import Stack

MOST_OF_FLOOR = 1.3
LEAST_LEAD = 5


def measure(options: Options) -> Result:
    stack = Stack("one")
    with ExitStack() as clouds:
        hotdrop = clouds.enter_context(deployer.installed(options))
        hotdrop.create(stack)
        rivals: dict[str, Callable[[], float]] = {
            "floor": Floor(hotdrop.cloud).swap,
            "hotdrop": lambda: hotdrop.swap(stack).seconds,
        }
        if options.peers:
            theirs = clouds.enter_context(cloud.fresh(auth=False))
            kinds = (peers.Cdk, peers.Sam, peers.AwsCli, peers.CargoLambda)
            rivals |= {peer.name: peer.swap for peer in (kind(theirs) for kind in kinds)}
        samples = in_turn(rivals, options.rounds(5))

    checks = [goals.against_floor(samples, MOST_OF_FLOOR)]
    checks += [goals.against_peer(samples, it, LEAST_LEAD) for it in (peers.CDK, peers.SAM)]
    beside = {peers.AwsCli.name: "the AWS CLI", peers.CargoLambda.name: "`cargo lambda deploy`"}
    for name, shown in beside.items() if options.peers else ():
        lead = ratio(samples[name], samples["hotdrop"])
        measured = f"{lead:.1f} x as fast as {shown}, at {duration(samples[name])}"
        checks.append(Check(measured, "", None))
    return Result("One aliased function, warm handler", checks, samples)

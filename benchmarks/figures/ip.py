"""A top-up plan: against Boost.ICL in C++, and against netaddr from Python."""

import bisect
import random
from collections.abc import Iterator
from pathlib import Path

from netaddr import IPAddress, IPRange, IPSet

import gpualloc as ga

from . import Figure, google_benchmark, interleaved

CLUSTERS, BLOCK, HELD, QUOTA = 1000, 12, 8, 12
SPACE, ORIGIN = "10.0.0.0/8", int(IPAddress("10.0.0.1"))

Ranges = list[dict[str, str]]


def text(first: int, last: int) -> dict[str, str]:
    return {"startIP": str(IPAddress(first)), "endIP": str(IPAddress(last))}


def make_input() -> tuple[dict[str, Ranges], Ranges]:
    """As in benchmarks/ip.cpp, but as text."""
    chance, slot = random.Random(1), HELD * BLOCK
    starts = [ORIGIN + at * slot for at in chance.sample(range(2 * CLUSTERS), CLUSTERS)]
    holes = [ORIGIN + chance.randrange(2 * CLUSTERS * slot) for _ in range(CLUSTERS)]
    existing = {f"dpu/c{100_000 + at}": [text(start, start + slot - 1)] for at, start in enumerate(starts)}
    return existing, [text(start, start + chance.randrange(3 * BLOCK)) for start in holes]


def plan_with_calculator(existing: dict[str, Ranges], excluded: Ranges) -> object:
    return ga.ExclusionCalculator(SPACE, block_size=BLOCK, quota=QUOTA, excluded=excluded).allocate(existing)


def plan_with_netaddr(existing: dict[str, Ranges], excluded: Ranges) -> object:
    """Each large set is built in one call, which is many times faster than adding to an IPSet."""

    def whole(ranges: list[IPRange]) -> IPSet:
        return IPSet(network for one in ranges for network in one.cidrs())

    def parsed(ranges: Ranges) -> list[IPRange]:
        return [IPRange(one["startIP"], one["endIP"]) for one in ranges]

    runs = (
        (one.first + (ORIGIN - one.first) % BLOCK, one.last - (one.last + 1 - ORIGIN) % BLOCK)
        for one in whole(parsed(excluded)).iter_ipranges()
    )
    dead = whole([IPRange(first, last) for first, last in runs if first <= last])
    held = {name: parsed(ranges) for name, ranges in existing.items()}
    everyone = whole([one for ranges in held.values() for one in ranges])
    gaps = (IPSet(IPRange(ORIGIN, "10.255.255.254")) - dead - everyone).iter_ipranges()
    spoilt = list((dead & everyone).iter_ipranges())
    ends = [one.last for one in spoilt]
    first, last, result = 1, 0, {}
    for name, ranges in sorted(held.items()):
        wanted = QUOTA * BLOCK - sum(one.size for one in ranges)
        for one in ranges:
            at = bisect.bisect_left(ends, one.first)
            while at < len(spoilt) and spoilt[at].first <= one.last:
                wanted += min(one.last, spoilt[at].last) - max(one.first, spoilt[at].first) + 1
                at += 1
        pairs = [(one.first, one.last) for one in ranges] if wanted < QUOTA * BLOCK else []
        while wanted > 0:
            if first > last:
                gap = next(gaps)
                first, last = gap.first, gap.last
            count = min(wanted, last - first + 1)
            pairs.append((first, first + count - 1))
            first, wanted = first + count, wanted - count
        result[name] = [text(*pair) for pair in joined(pairs)]
    return result


def joined(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    out: list[tuple[int, int]] = []
    for first, last in sorted(pairs):
        out.append((out.pop()[0] if out and out[-1][1] + 1 == first else first, last))
    return out


def measure(build: Path) -> Iterator[Figure]:
    times = google_benchmark(build, "ip")
    for family, target in (("IPv4", 8), ("IPv6", 4)):
        ours, peer = (times[f"{family.lower()}/{side}"]["ns"] for side in ("calculator", "icl"))
        yield Figure(f"{family} top-up plan, 10,000 clusters and exclusions", ours, "Boost.ICL", peer, faster=target)

    given = make_input()
    if plan_with_calculator(*given) != plan_with_netaddr(*given):
        raise SystemExit("the calculator and netaddr give different plans")
    ours, peer = interleaved(lambda: plan_with_calculator(*given), lambda: plan_with_netaddr(*given))
    yield Figure("IPv4 top-up plan from Python, 1,000 clusters and exclusions", ours, "netaddr", peer, faster=50)

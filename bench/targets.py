"""The targets, and whether the results meet them. A target whose figures were not measured gets no verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from measure import Cell, Life, Results
from tools import FLOOR, S3, STEPS, TOFU

MIB = 1 << 20
ROUND_TRIPS = {"no-change": 4, "update": 9}
# cdkd 0.284 with S3 state, on the same workloads and emulator. Counted once; the benchmark does not run it.
CDKD_REQUESTS = {
    ("wide-48", "deploy"): 399,
    ("chain-30", "deploy"): 143,
    ("params-500", "deploy"): 2059,
    ("params-500", "no-change"): 14,
    ("params-500", "drift"): 1507,
    ("params-500", "destroy"): 1019,
}


class Verdict(NamedTuple):
    target: str
    case: str
    measured: str
    bound: str
    met: bool


def in_time(target: str, case: str, wall: float, bound: float) -> Verdict:
    return Verdict(target, case, f"{wall:.3f} s", f"≤ {bound:.3f} s", wall <= bound)


def of_step(workload: str, step: str, lives: dict[str, Life], round_trip: float) -> Iterator[Verdict]:
    case, ours = f"{workload} {step}", lives[S3][step]
    if step in ("deploy", "destroy") and FLOOR in lives:
        yield in_time("1.25 x floor + 6 round trips", case, ours.wall, 1.25 * lives[FLOOR][step].wall + 6 * round_trip)
    if trips := ROUND_TRIPS.get(step):
        yield in_time(f"{trips} round trips", case, ours.wall, trips * round_trip)
    peers = [CDKD_REQUESTS[workload, step]] if (workload, step) in CDKD_REQUESTS else []
    if TOFU in lives:
        factor = lives[TOFU][step].wall / ours.wall
        yield Verdict("Faster than OpenTofu", case, f"{factor:.1f} x", "≥ 10 x", factor >= 10)
        peers.append(lives[TOFU][step].requests)
    if peers:
        yield Verdict(
            "Fewer requests than peers", case, str(ours.requests), f"< {min(peers)}", ours.requests < min(peers)
        )
    if (workload, step) == ("params-500", "deploy") and ours.peak_bytes:
        yield Verdict("Peak memory", case, f"{ours.peak_bytes / MIB:.1f} MiB", "≤ 60 MiB", ours.peak_bytes <= 60 * MIB)


def growing(cell: Cell) -> dict[str, float]:
    return {"CPU": cell.cpu, "memory": cell.peak_bytes or 0, "journal bytes": cell.journal_bytes}


def of_growth(small: Life, large: Life) -> Iterator[Verdict]:
    for figure in growing(small["deploy"]):
        pairs = {step: (growing(small[step])[figure], growing(large[step])[figure]) for step in STEPS}
        factor, step = max((after / before, step) for step, (before, after) in pairs.items() if before)
        yield Verdict(f"Growth of {figure}", f"worst step: {step}", f"{factor:.1f} x", "≤ 12 x", factor <= 12)


def judge(results: Results) -> list[Verdict]:
    verdicts = [
        verdict
        for workload, lives in results.table.items()
        if S3 in lives
        for step in STEPS
        for verdict in of_step(workload, step, lives, results.round_trip)
    ]
    verdicts.sort(key=lambda verdict: verdict.target)
    if run := results.throttled:
        case, used, refused = f"{run.workload} deploy", run.rate / run.limit, run.throttled / run.calls
        verdicts.append(Verdict("Use of a limited API", case, f"{used:.1%}", "≥ 85%", used >= 0.85))
        verdicts.append(Verdict("Calls throttled", case, f"{refused:.1%}", "< 15%", refused < 0.15))
    if offline := results.offline:
        bound = 3 * offline.version_wall + 0.05
        verdicts.append(in_time("3 x `--version` + 50 ms", "params-500 offline plan", offline.plan_wall, bound))
    if results.growth:
        verdicts += of_growth(*results.growth.values())
    return verdicts

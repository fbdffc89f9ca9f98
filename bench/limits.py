"""Gives backstay an input past each of its limits, under a memory cap, and prints the time and memory of each refusal.

Fails if one is accepted, refused for another reason, or runs out of memory. Needs no account and no network.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
QUEUE = "Resources: {Q: {Type: AWS::SQS::Queue}}\n"
SUB = "!Sub ['${a}${a}', {a: @}]"
JOIN = "!Join [@, [a, a, a, a, a, a, a, a, a, a, a]]"

# Text, or the target of a link, by name.
Files = dict[str, str | Path]


@dataclass
class Case:
    name: str
    refusal: str
    files: Callable[[], Files]


def top(text: str, **others: str) -> Files:
    return {"template.yaml": text, **{f"{name}.yaml": other for name, other in others.items()}}


def holding(value: str) -> str:
    return f"Resources: {{P: {{Type: AWS::SSM::Parameter, Properties: {{Type: String, Value: {value}}}}}}}\n"


def words(count: int) -> str:
    return "[" + ",".join(f"w{each}" for each in range(count)) + "]"


def queues(count: int) -> str:
    return "Resources:\n" + "".join(f"  Q{each}: {{Type: AWS::SQS::Queue}}\n" for each in range(count))


def nesting(child: str, count: int = 1, more: str = "") -> str:
    stack = f"{{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: {child}.yaml{more}}}}}"
    return "Resources:\n" + "".join(f"  S{each}: {stack}\n" for each in range(count))


def tower(levels: int, width: int) -> Files:
    middle = {f"n{level}": nesting(f"n{level + 1}", width) for level in range(1, levels)}
    return top(nesting("n1", width), **middle, **{f"n{levels}": QUEUE})


def aliases(levels: int) -> str:
    rows = [f"  a{level}: &a{level} [{','.join([f'*a{level - 1}'] * 10)}]\n" for level in range(1, levels + 1)]
    return "Metadata:\n  a0: &a0 lol\n" + "".join(rows) + QUEUE


def loops(levels: int, width: int, body: str) -> str:
    for level in range(levels):
        body = f"{{'Fn::ForEach::L{level}': [V{level}, {words(width)}, {body}]}}"
    return f"Transform: AWS::LanguageExtensions\nResources: {body}\n"


def wrapped(levels: int, form: str) -> str:
    value = "lol"
    for _ in range(levels):
        value = form.replace("@", value)
    return value


def includes(count: int) -> str:
    call = "{Fn::Transform: {Name: AWS::Include, Parameters: {Location: part.yaml}}}"
    return holding(f"!Join ['', [{','.join([call] * count)}]]")


def subnets(count: int) -> str:
    return holding(f"!Select [0, [{','.join(['!Select [0, !Cidr [10.0.0.0/8, 256, 8]]'] * count)}]]")


def linked_folders(levels: int) -> Files:
    links = {f"d{level}/{name}": Path(f"../d{level + 1}") for level in range(levels) for name in "ab"}
    layer = "Resources: {L: {Type: AWS::Lambda::LayerVersion, Properties: {Content: d0}}}"
    return {**top(layer), **links, f"d{levels}/index.py": ""}


CASES = [
    Case("A template of 5 MiB", "larger than the 4 MiB", lambda: top(QUEUE + "#" * 5 * MIB)),
    Case("A template that never ends", "larger than the 4 MiB", lambda: {"template.yaml": Path("/dev/zero")}),
    Case("Settings of 5 MiB", "larger than the 4 MiB", lambda: {**top(QUEUE), "backstay.toml": "#" * 5 * MIB}),
    Case("800,000 maps in YAML", "more than 500000 values", lambda: top("Resources:\n" + "- a:\n" * 800_000)),
    Case("Two million values in JSON", "more than 500000 values", lambda: top('{"a":[' + "1," * 2_000_000 + "1]}")),
    Case("YAML nested 100,000 deep", "more than 96 levels", lambda: top("Resources:\n" + "- " * 100_000)),
    Case("JSON nested 100,000 deep", "more than 96 levels", lambda: top('{"Resources":' + "[" * 100_000)),
    Case("TOML nested 100,000 deep", "recurs", lambda: {**top(QUEUE), "backstay.toml": "a = " + "[" * 100_000}),
    Case("50,001 resources", "50000", lambda: top(queues(50_001))),
    Case("Aliases for a billion values", "aliases expand", lambda: top(aliases(9))),
    Case("Loops of a billion rounds", "loops repeat", lambda: top(loops(3, 1000, "{}"))),
    Case(
        "A loop that copies 1 GB",
        "loops expand",
        lambda: top(loops(1, 1000, "{'Q${V0}': {Type: AWS::SQS::Queue, Metadata: {a: " + "x" * MIB + "}}}")),
    ),
    Case("Fn::Sub doubling 22 times", "longer than 4 MiB", lambda: top(holding(wrapped(22, SUB)))),
    Case("Fn::Join growing tenfold 12 times", "longer than 4 MiB", lambda: top(holding(wrapped(12, JOIN)))),
    Case("Fn::Cidr for 2.5 million subnets", "functions expand", lambda: top(subnets(10_000))),
    Case("10,000 includes of 1 MiB", "includes expand", lambda: top(includes(10_000), part="a #" + "x" * MIB)),
    Case("Stacks nested 17 deep", "more than 16 levels", lambda: tower(17, 1)),
    Case("A template that nests itself", "in a cycle", lambda: top(nesting("template"))),
    Case("Nested stacks that fan out to a billion", "5000 resources in all", lambda: tower(9, 10)),
    Case(
        "2,000 nested stacks full of aliases",
        "nested templates expand",
        lambda: top(nesting("child", 2000), child=aliases(5)),
    ),
    Case(
        "2,000 nested stacks full of functions",
        "nested templates expand",
        lambda: top(nesting("child", 2000), child=subnets(1000)),
    ),
    Case(
        "A tag of 1 MiB on 4,000 nested resources",
        "tags and dependencies",
        lambda: top(nesting("child", 1, ", Tags: [{Key: k, Value: " + "x" * MIB + "}]"), child=queues(4000)),
    ),
    Case("Links for a billion files in an asset", "links that stand for", lambda: linked_folders(30)),
]


def refuse(case: Case, binary: Path, cap: int) -> tuple[float, int, str | None]:
    """The seconds, the peak bytes, and what went wrong."""
    with tempfile.TemporaryDirectory(prefix="backstay-limits-") as scratch:
        project, report = Path(scratch, "project"), Path(scratch, "report")
        for name, content in case.files().items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                (project / name).symlink_to(content)
            else:
                (project / name).write_text(content)
        command = [str(binary), "plan", "template.yaml", "--offline", "--json"]
        run = subprocess.run(
            [sys.executable, "-S", str(HERE / "meter.py"), str(report), "one", *command],
            cwd=project,
            env={"HOME": scratch, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
            check=True,
        )
        code, _, wall, _, peak = report.read_text().split()
    is_refused = code == "1" and case.refusal in json.dumps(json.loads(run.stdout)["error"])
    said = run.stderr[:600].decode(errors="replace")
    return float(wall), int(peak), None if is_refused else f"exit {code}, without `{case.refusal}`:\n{said}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/limits", description=__doc__)
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/backstay")
    parser.add_argument("--cap", type=int, default=1024, metavar="MIB", help="of address space (default: 1024)")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases with this in their name")
    args = parser.parse_args()
    cases = [case for case in CASES if args.only.lower() in case.name.lower()]
    if not args.binary.is_file():
        parser.error(f"there is no {args.binary}: run `cargo build --release`, or pass --binary")
    if not cases:
        parser.error(f"no case has `{args.only}` in its name")
    print("| Input | Refused in | Peak memory |\n|---|--:|--:|")
    failed = False
    for case in cases:
        seconds, peak, wrong = refuse(case, args.binary.resolve(), args.cap * MIB)
        print(f"| {case.name} | {'FAILED' if wrong else f'{seconds:.2f} s'} | {peak / MIB:.0f} MiB |", flush=True)
        if wrong:
            failed = True
            print(f"{case.name}: {wrong}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

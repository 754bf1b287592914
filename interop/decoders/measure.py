"""Runs source schemas and their local contracts on real decoders. Start it with ./run."""

# Each schema that compiles gets random walks through its grammar, a byte at a time,
# and the gateway judges the calls that result. An invented key is one that the schema
# neither declares nor invites. The table in docs/reference/local.md rests on 6,252 calls
# for each decoder under local, and on 6,021 to 6,180 under the sources, where some
# schemas do not compile and some walks do not end. The sources include one more tool,
# which is for an app alone.

import argparse
import itertools
import json
import math
import subprocess
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from llamacpp import LlamaCpp
from llg import LLGuidance
from probe import check_probe
from walk import Dropped, Refused
from xgr import XGrammar

HERE = Path(__file__).parent
WALKS = 3  # for each schema
SAMPLE = 4  # a sample is one tool in so many
MOST_REJECTED = 0.02


@dataclass
class Tally:
    """What one decoder made of the source schemas, or of the contracts."""

    schemas: int = 0
    failures: list = field(default_factory=list)
    silent: int = 0
    calls: int = 0
    unfinished: int = 0
    exponents: int = 0  # calls rejected for a number such as 1e7342, which every JSON grammar allows
    invented: list = field(default_factory=list)
    rejected: dict = field(default_factory=lambda: defaultdict(list))  # by the first rule broken

    def rejections(self):
        return sum(map(len, self.rejected.values()))


def mcpgate(*args, lines=()):
    """Returns a command's output. Its exit code is 1 if a tool is set aside or a call rejected."""
    done = subprocess.run(["mcpgate", *args, "--profile", "local"], input="\n".join(lines), capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return done.stdout


def read_tools(path):
    """Returns the sources and the contracts of the tools that can be sealed, each under the name that calls it."""
    sealed = json.loads(mcpgate("seal", path, "--json"))["tools"]
    listed = json.loads(mcpgate("export", "--tools", path, "--format", "openai-responses"))
    return {"source": {t["name"]: t["source"] for t in sealed if t.get("contract")}, "local": {t["name"]: t["parameters"] for t in listed}}


def judge_local(path, calls):
    """Yields for each call the rule that it breaks first and the gateway's words, or None."""
    lines = [json.dumps({"type": "function_call", "name": name, "arguments": text}) for name, text in calls]
    for verdict in json.loads(mcpgate("check", "--tools", path, "--json", lines=lines))["verdicts"]:
        if verdict["verdict"] == "ok":
            yield None
        else:
            yield verdict["violations"][0]["rule"], "\n".join(f"{v['path']}: {v['message']}" for v in verdict["violations"])


def judge_source(path, calls):
    """Does the same for calls in the server's own shape, where a key that the source invites is no fault."""
    lines = [f'{{"name": {json.dumps(name)}, "arguments": {text}}}'.replace("\n", "\t").replace("\r", "\t") for name, text in calls]
    for line in mcpgate("encode", path, lines=lines).rstrip("\n").split("\n"):
        error = json.loads(line).get("error")
        yield error and ("any", error)


def seed(path, name, walk=0):
    return zlib.crc32(f"{path.stem} {name} {walk}".encode()) >> 1


def measure(tally, decoder, path, schemas, judge=judge_local):
    """Walks the grammar of each schema, and has the gateway judge the calls."""
    calls = []
    for name, schema in schemas.items():
        tally.schemas += 1
        try:
            texts = decoder.calls(schema, [seed(path, name, i) for i in range(WALKS)])
        except Refused as error:
            tally.failures.append(f"{path.stem} {name}: {' '.join(str(error).split()):.200}")
            tally.silent += isinstance(error, Dropped)
            continue
        tally.unfinished += texts.count(None)
        calls += [(name, text) for text in texts if text is not None]
    tally.calls += len(calls)
    for (name, text), fault in zip(calls, judge(path, calls) if calls else [], strict=True):
        if fault:
            rule, words = fault
            tally.rejected[rule].append(f"{path.stem} {name}: {words.splitlines()[0]:.140}")
            tally.exponents += "and an exponent of" in words
            if "unknown key `" in words:
                tally.invented.append(f"{path.stem} {name}: {text:.300}")


def print_row(form, decoder, t):
    shares = (f"{n} ({n / max(t.calls, 1):.2%})" for n in (t.rejections(), t.rejections() - t.exponents, len(t.invented)))
    print(f"| {form}", decoder, f"{len(t.failures)} of {t.schemas}", t.silent, t.calls, t.unfinished, *shares, sep=" | ", end=" |\n", flush=True)


def print_causes(decoder, t):
    print(f"\nRejected on {decoder}, by the first rule broken:")
    for rule, examples in sorted(t.rejected.items(), key=lambda item: -len(item[1])):
        print(f"  {len(examples)} {rule}")
        for example, count in Counter(examples).most_common(3):
            print(f"      {count} in {example}")


def shortfalls(decoder, t, sampled):
    yield from (f"{decoder} does not compile {failure}" for failure in t.failures)
    yield from (f"{decoder} allows an invented key in {call}" for call in t.invented)
    if t.unfinished >= t.calls / 10:
        yield f"on {decoder}, {t.unfinished} walks did not end, and only {t.calls} did"
    # A tool's walks tend to fail together, so a sample is allowed two standard errors over its tools.
    margin = 2 * math.sqrt(MOST_REJECTED / max(t.schemas, 1)) if sampled else 0
    if t.rejections() - t.exponents > (MOST_REJECTED + margin) * t.calls:
        yield f"the gateway rejects more than {MOST_REJECTED + margin:.1%} of the calls that {decoder} allows"


def check_controls(decoders):
    """Yields a problem if this test would not notice a schema that a decoder cannot compile."""
    for decoder, pattern, expected in zip(decoders, [r"^\d$", "^(?<=a)b$", "^(?!a)b$"], [Dropped, Refused, Refused], strict=True):
        with suppress(expected):
            decoder.calls({"type": "object", "properties": {"a": {"type": "string", "pattern": pattern}}}, [0])
            yield f"{decoder.name} was not seen to fail on /{pattern}/"


def main():
    parser = argparse.ArgumentParser(prog="interop/decoders/run", description=__doc__)
    parser.add_argument("--table", action="store_true", help="run every tool, and its source schema too, instead of a sample")
    parser.add_argument("tools", nargs="*", type=Path, help="files of tools, or folders of them")
    args = parser.parse_args()
    paths = [file for path in args.tools for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    if args.table and not paths:
        parser.error("--table needs a file or a folder of tools")
    for path in args.tools:
        if not path.is_file() and not any(path.glob("*.json")):
            parser.error(f"{path} is neither a file nor a folder with .json files")
    fixtures = [HERE / "edges.json", *sorted((HERE / "../../testdata/thirdparty").glob("*.json"))]

    with ExitStack() as stack:
        llama = stack.enter_context(closing(LlamaCpp(stack.enter_context(tempfile.TemporaryDirectory()))))
        decoders = [llama, stack.enter_context(closing(XGrammar())), LLGuidance()]
        problems = [*check_probe(), *check_controls(decoders)]

        # The fixtures are made of what grammars cannot say, so their rejections are not counted.
        tools = {path: read_tools(path) for path in fixtures + paths}
        for decoder in decoders:
            t = Tally()
            for path in fixtures:
                measure(t, decoder, path, tools[path]["local"])
            print(f"{decoder.name} compiles {t.schemas - len(t.failures)} of the fixtures' {t.schemas} contracts.", flush=True)
            problems += (f"{decoder.name} does not compile {failure}" for failure in t.failures)
            # Half a surrogate pair is JSON to any grammar, and only the gateway refuses it.
            problems += (f"{decoder.name} allows {example}" for example in t.rejected["invalid-json"] if "surrogate" not in example)

        tallies = defaultdict(Tally)
        if paths:
            print("\n| Schemas | Decoder | Do not compile | Silently | Calls | Unfinished | Rejected | But for exponents | Invented key |\n" + "|---" * 9 + "|")
        forms = ["local", "source"] if args.table else ["local"]
        for form, decoder in itertools.product(forms if paths else [], decoders):
            t = tallies[form, decoder.name]
            for path in paths:
                schemas = {name: s for name, s in tools[path][form].items() if args.table or seed(path, name) % SAMPLE == 0}
                measure(t, decoder, path, schemas, judge_local if form == "local" else judge_source)
            print_row(form, decoder.name, t)
            if form == "local":
                problems += shortfalls(decoder.name, t, sampled=not args.table)
    for (form, decoder), t in tallies.items():
        if form == "local":
            print_causes(decoder, t)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()

"""xgrammar, which runs in a Node process: see xgrammar.cjs."""

import json
import subprocess
from pathlib import Path

from walk import LONGEST, WEIGHTS, Refused


class XGrammar:
    name = "xgrammar"

    def __init__(self):
        self.node = None

    def calls(self, schema, seeds):
        """Returns the text of one walk for each seed, or None for one that did not end."""
        if self.node is None:
            script = Path(__file__).with_name("xgrammar.cjs")
            self.node = subprocess.Popen(["node", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        request = {"schema": json.dumps(schema, ensure_ascii=False), "seeds": seeds, "weights": WEIGHTS, "longest": LONGEST}
        print(json.dumps(request), file=self.node.stdin, flush=True)
        answer = json.loads(self.node.stdout.readline())
        if "refused" in answer:
            self.close()  # A refusal aborts the WebAssembly instance.
            raise Refused(answer["refused"])
        return answer["calls"]

    def close(self):
        if self.node is not None:
            self.node.communicate()
            self.node = None

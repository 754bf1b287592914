"""llama.cpp's server, on loopback, with a tiny model of random weights."""

import http.client
import itertools
import json
import math
import re
import resource
import socket
import subprocess
import time
from pathlib import Path

import gguf
import numpy

from walk import END, LONGEST, WEIGHTS, Dropped, Refused

MEMORY = 1 << 30  # Given a minimum above its maximum, llama.cpp allocates without end.
WIDTH = 32
TOKENS = [f"<0x{b:02X}>" for b in range(END)] + ["</s>", "<s>", "<unk>", "▁"]
BIAS = [[token, math.log(WEIGHTS[token]) if token <= END else False] for token in range(len(TOKENS))]


def write_model(path, script):
    """Writes one layer whose logits are all near zero, so that logit_bias sets the odds.

    A script makes it answer with the first text of each step instead, or with
    the next that the grammar allows.
    """
    texts = [text for step in script for text in step]
    tokens = TOKENS + texts
    model = gguf.GGUFWriter(path, "llama")
    model.add_context_length(8192)
    model.add_embedding_length(WIDTH)
    model.add_feed_forward_length(WIDTH)
    model.add_block_count(1)
    model.add_head_count(1)
    model.add_layer_norm_rms_eps(1e-5)
    model.add_tokenizer_model("llama")
    model.add_token_list(tokens)
    model.add_token_scores([0.0] * len(tokens))
    kind = gguf.TokenType
    model.add_token_types([kind.BYTE] * END + [kind.CONTROL, kind.CONTROL, kind.UNKNOWN, kind.NORMAL] + [kind.USER_DEFINED] * len(texts))
    model.add_eos_token_id(END)
    model.add_bos_token_id(END + 1)
    model.add_unk_token_id(END + 2)
    model.add_add_space_prefix(False)

    rng = numpy.random.default_rng(0)
    rows = {"token_embd": len(tokens), "output": len(tokens)}
    rows |= {f"blk.0.{name}": WIDTH for name in "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split()}
    weights = {name: rng.normal(0, 0.02, (count, WIDTH)).astype(numpy.float32) for name, count in rows.items()}
    if script:  # Each step has a dimension, which its tokens set and those of the next step read.
        steps = [[ord("\n")], *([tokens.index(text) for text in step] for step in script), [END]]
        for dimension, (before, after) in enumerate(itertools.pairwise(steps)):
            weights["token_embd"][before, dimension] = 10
            weights["output"][after, dimension] = [10 - 3 * rank for rank in range(len(after))]
    for name, tensor in weights.items():
        model.add_tensor(f"{name}.weight", tensor)
    for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        model.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))
    model.write_header_to_file()
    model.write_kv_data_to_file()
    model.write_tensors_to_file()
    model.close()


class LlamaCpp:
    name = "llama.cpp"

    def __init__(self, folder, script=()):
        self.folder, self.server = Path(folder), None
        write_model(self.folder / "random.gguf", script)

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        with open(self.folder / "llama.log", "wb") as log:
            self.server = subprocess.Popen(
                ["llama-server", "--offline", "--host", "127.0.0.1", "--port", str(self.port), "--threads", "1", "--parallel", "1"]
                + ["--cache-ram", "0", "--model", self.folder / "random.gguf"]
                + ["--jinja", "--chat-template-file", Path(__file__).with_name("template.jinja")],
                stdout=log,
                stderr=log,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY)),
            )
        self.log = open(self.folder / "llama.log", errors="replace")
        deadline = time.monotonic() + 120
        while self.server.poll() is None and time.monotonic() < deadline:
            try:
                if self.send("GET", "/health")[0] == 200:
                    return
            except ConnectionError:
                pass
            time.sleep(0.1)
        raise RuntimeError("llama-server did not start:\n" + self.log.read())

    def send(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, body and json.dumps(body))
            response = connection.getresponse()
            return response.status, json.loads(response.read().decode(errors="replace"))
        finally:
            connection.close()

    def close(self):
        if self.server is not None:
            self.server.kill()
            self.server.wait()
            self.log.close()
            self.server = None

    def post(self, path, body):
        """Returns a completion. Only the log tells that the grammar was dropped."""
        if self.server is None:
            self.start()
        self.log.read()
        try:
            status, answer = self.send("POST", path, body | {"logit_bias": BIAS, "samplers": ["temperature"], "temperature": 1})
        except ConnectionError:
            self.close()
            raise Refused("the server crashed") from None
        if status != 200:
            raise Refused(answer["error"]["message"])
        # The parser's own line is written at once; the rest of the log is queued.
        if dropped := re.search("(?:error parsing|unsupported) grammar[:,] (.*)", self.log.read()):
            raise Dropped(dropped[1])
        return answer

    def calls(self, schema, seeds):
        """Returns the text of one walk for each seed, or None for one that did not end."""
        # A tool's grammar also allows prose before the call, which a walk would never
        # leave. So the schema is compiled as a tool, and then walked by itself.
        tool = {"type": "function", "function": {"name": "tool", "parameters": schema}}
        self.post("/v1/chat/completions", {"messages": [{"role": "user", "content": "Go."}], "tools": [tool], "max_tokens": 1, "seed": 0})
        answers = [self.post("/completion", {"prompt": "Go.", "json_schema": schema, "n_predict": LONGEST, "seed": seed}) for seed in seeds]
        return [answer["content"] if answer["stop_type"] == "eos" else None for answer in answers]

"""Runs `mcpgate probe` against llama-server, whose model breaks a contract whenever it can."""

import json
import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from llamacpp import LlamaCpp

SCRIPT = [
    ["<tool_"],  # in two, since llama.cpp refuses a whole trigger as an ordinary token
    ["call>\n"],
    ['{"name": "lookup", "arguments": {', '{"name": "control", "arguments": {'],
    ['"mcpgate_probe": 1', '"text": "7"'],
    ["}}\n</tool_call>"],
]
TOOL = {"name": "lookup", "inputSchema": {"properties": {"text": {"type": "string", "pattern": r"^\d+$"}}, "required": ["text"]}}


def check_probe():
    """Yields a problem unless probe sees that \\d switches the grammar off, and that local keeps it on."""
    with tempfile.TemporaryDirectory() as folder, closing(LlamaCpp(folder, SCRIPT)) as llama:
        llama.start()
        tools = Path(folder, "tools.json")
        tools.write_text(json.dumps([TOOL]))
        command = ["mcpgate", "probe", "--model", "qwen3", "--base-url", f"http://127.0.0.1:{llama.port}/v1", "--tools", tools]
        for flags, code, words in ([], 0, "accepted lookup: enforced"), (["--profile", "exact"], 1, "accepted lookup: not enforced"):
            done = subprocess.run(command + flags, capture_output=True, text=True, env=os.environ | {"OPENAI_API_KEY": ""})
            print(done.stdout, flush=True)
            if done.returncode != code or words not in done.stdout:
                yield f"probe {' '.join(flags)} ended with {done.returncode}, not with {code} and '{words}': {done.stderr}"

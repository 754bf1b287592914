"""llguidance, through its Python binding."""

import json
import random

import llguidance
import numpy

from walk import END, LONGEST, WEIGHTS, Refused


class Bytes:
    """The tokenizer, in the form that llguidance.TokenizerWrapper takes."""

    tokens = [bytes([b]) for b in range(END)] + [b"<end>"]
    eos_token_id, bos_token_id, special_token_ids = END, None, [END]

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


class LLGuidance:
    name = "llguidance"

    def __init__(self):
        self.tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()))

    def calls(self, schema, seeds):
        """Returns the text of one walk for each seed, or None for one that did not end."""
        grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(schema))
        matcher = llguidance.LLMatcher(self.tokenizer, grammar, log_level=0)
        matcher.compute_bitmask()
        if matcher.is_error():
            raise Refused(matcher.get_error())
        return [walk(matcher.deep_copy(), random.Random(seed)) for seed in seeds]


def walk(matcher, rng):
    text = bytearray()
    while len(text) < LONGEST:
        mask = numpy.unpackbits(numpy.frombuffer(matcher.compute_bitmask(), numpy.uint8), bitorder="little")
        if matcher.is_error():  # It builds its lexer lazily, and may give up halfway.
            raise Refused(matcher.get_error())
        allowed = numpy.flatnonzero(mask[: END + 1]).tolist()
        [token] = rng.choices(allowed, [WEIGHTS[t] for t in allowed])
        if token == END:
            return text.decode(errors="replace")
        matcher.consume_token(token)
        text.append(token)
    return None

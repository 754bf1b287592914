"""What the three decoders share: a vocabulary of bytes, and the odds of a random walk."""

END = 256  # the token after the 256 bytes
LONGEST = 1500  # a walk that has not ended by then is given up


class Refused(Exception):
    """The decoder has no grammar for a schema."""


class Dropped(Refused):
    """The same, but the decoder went on without a grammar and told its caller nothing."""


def weight(token):
    """Returns the odds of a token, among those that a grammar allows.

    Printable characters are equally likely, except that those which end a value
    are favoured, so that walks end.
    """
    if token == END:
        return 1000
    if chr(token) in '",}]':
        return 12
    if token >= 0x80:
        return 1e-6  # Bytes at random are seldom UTF-8, which a real model's tokens are.
    return 1 if 0x20 < token < 0x7F else 0.01


WEIGHTS = [weight(token) for token in range(END + 1)]

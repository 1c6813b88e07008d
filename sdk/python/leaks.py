"""Works around two leaks of componentize-py 0.25, either of which would fill a long-lived plugin's memory."""

import re

# The bytes that a plugin hands over: values for `state`, a request's body and a response's.
_OUTGOING_BYTES = re.compile(
    r"(set: func\(.*|expected: option<|value: option<|send: func\(.*|record response \{[^}]*)list<u8>"
)
_OUTGOING_PLACES = 5

# How the runtime's `cabi_realloc(old, old_size, align, size)` starts. The linker pads a global's index to five bytes.
_PADDED_PROLOGUE = bytes.fromhex("23 8080808000 41 10 6b 22 04 24 8080808000")
_PROLOGUE = bytes.fromhex("23 00 41 10 6b 22 04 24 00")
_ARGUMENT_CHECKS = bytes.fromhex("02 40 02 40 02 40 20 00 0d 00 20 01 0d 01 20 02 69")
# `if size == 0: return null`. No other pointer will do, since an empty `list<u8>` is freed.
# It is as long as the padding, so no offset in the module moves.
_RETURN_IF_EMPTY = bytes.fromhex("41 00 20 03 45 0d 00 1a")


class PatchError(Exception):
    """A leak cannot be patched, so the build fails."""


def free_outgoing_bytes(wit: str) -> str:
    """It never frees a `list<u8>` that it hands over. It does free a list of an alias of `u8`.

    To the host the two are the same type. In Python the second is a list of numbers.
    """
    aliased, count = _OUTGOING_BYTES.subn(r"\1list<byte>", wit)
    if count != _OUTGOING_PLACES:
        raise PatchError("the WIT is not the one that this SDK was written for")
    return re.sub(r"^interface (state|outbound|hooks) \{", r"\g<0> type byte = u8;", aliased, flags=re.MULTILINE)


def allocate_nothing_for_empties(component: bytes) -> bytes:
    """It allocates a block for each empty string or list, and frees that only if it is a list of bytes."""
    leaking = _PADDED_PROLOGUE + _ARGUMENT_CHECKS
    if component.count(leaking) != 1:
        raise PatchError("the allocator of this componentize-py is not the one that this SDK was written for")
    return component.replace(leaking, _RETURN_IF_EMPTY + _PROLOGUE + _ARGUMENT_CHECKS)

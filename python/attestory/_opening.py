"""Opening a place, and checking a proof."""

import os

from . import _native
from ._arguments import Place, place_text
from ._data_set import DataSet, reply
from ._errors import InputError
from ._reader import Site
from ._results import Proved


def open(
    place: Place = ".", *, key: str | None = None, policy: str | None = None
) -> Site | DataSet:
    """Opens a data set's folder, or a site: a folder, a .pack file, or an s3:// or http(s):// address.

    `key` is the publisher's verifier key. Without it, the result trusts the site's own key, with a
    note. `policy` is the text of a tlog-policy, which names the witnesses that must have cosigned.
    """
    text = place_text(place)
    if not os.path.isdir(os.path.join(text, ".attestory")):
        return Site(text, key=key, policy=policy)
    data = DataSet(text)
    if policy is not None or key is not None and key.strip() != data.key:
        raise InputError(f"{text} is a data set, which is checked against no other key or policy")
    return data


def verify(proof: str | bytes, *, key: str | None = None, policy: str | None = None) -> Proved:
    """Checks a proof offline against the publisher's key, or raises `VerificationError`."""
    if key is None and policy is None:
        raise InputError("there is no key to check against", ["give the publisher's with key="])
    text = proof.decode(errors="replace") if isinstance(proof, bytes) else proof
    if not isinstance(text, str) or "{" not in text:
        raise InputError("the proof is given as its text", ["for a file, use Path(…).read_text()"])
    return Proved(**reply(_native.verify(text, key, policy)))

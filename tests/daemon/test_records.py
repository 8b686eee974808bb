"""The daemon's own records. Running groups hold these bytes, so every later release must read them."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.msgpack import Decoder

from streamdetect.daemon.format_1 import IntakeHead, Lane, Points, Tick
from streamdetect.daemon.records import Checkpoint, Manifest, unpack
from streamdetect.daemon.rows import name_source
from streamdetect.types.errors import DamagedStateError
from streamdetect.types.points import Kind, Source

POINTS = bytes.fromhex(
    "73640128b52ffd248319040088a474797065a6506f696e7473a36e6f7705ac7075626c6973685f66726f6dc0a7736f757263"
    "657391c424092ef5cfd48c4d04e2f3fd2a868fed9094a36370759192a4686f7374a161a47573657202a5696e646578c40400"
    "000000a474696d65c4080300000000000000a576616c7565c408000000000000f83fa56669727374c40101aeae5ecd"
)
TICK = bytes.fromhex(
    "73640128b52ffd241ef1000083a474797065a45469636ba36e6f7706ac7075626c6973685f66726f6d020a0d6346"
)
CHECKPOINT = bytes.fromhex(
    "73640128b52ffd2455a9020084a66f666673657409a6756e73656e7401a9706f696e74735f6964a26964a9736e617073686f"
    "74739185a26964c4083132333435363738a4736c6f7401a66f666673657404a5737461727402a570617274739201032cf509"
    "e1"
)
INTAKE = bytes.fromhex(
    "73640128b52ffd2459c9020082ab66697273745f737461727401a56c616e65739186a5746f706963a76d657472696373a970"
    "6172746974696f6e02a8746f7069635f6964a26964a8706f736974696f6e08a36c6f7707a468656c64c40800000000000000"
    "00c17b9cb5"
)


def test_format_1_is_read():
    source, points = Source("cpu", (("host", "a"),), "user", Kind.COUNTER), unpack(POINTS, Decoder(Points))
    assert (points.time, points.value) == (struct.pack("<q", 3), struct.pack("<d", 1.5))
    # Another hash would move series away from their state.
    assert points.sources == [name_source(source, source.series)]
    assert unpack(TICK, Decoder(Tick)) == Tick(6, 2)
    assert unpack(CHECKPOINT, Decoder(Checkpoint)) == Checkpoint(
        9, 1, "id", [Manifest(b"12345678", 1, 4, 2, [1, 3])]
    )
    assert unpack(INTAKE, Decoder(IntakeHead)) == IntakeHead(1, [Lane("metrics", 2, "id", 8, 7, bytes(8))])


@settings(derandomize=True)
@given(st.integers(0, len(CHECKPOINT) - 1), st.integers(1, 255))
def test_damage_is_noticed(place, flip):
    with pytest.raises(DamagedStateError):
        unpack(CHECKPOINT[:place], Decoder(Checkpoint))
    if place > 8:  # Past the format number and the frame's header, some of whose bits mean nothing.
        with pytest.raises(DamagedStateError):
            unpack(
                CHECKPOINT[:place] + bytes([CHECKPOINT[place] ^ flip]) + CHECKPOINT[place + 1 :],
                Decoder(Checkpoint),
            )

import socket
import struct

from onnx_matrix.platforms.docker.streams import Streams


def test_standard_error_never_mixes_with_messages_and_a_cut_frame_is_an_end():
    host_end, engine_end = socket.socketpair()
    frames = [(1, b"one "), (2, b"warning"), (1, b""), (1, b"two"), (2, b"!")]
    with engine_end:
        engine_end.sendall(
            b"".join(struct.pack(">BxxxI", kind, len(data)) + data for kind, data in frames) + b"\1"
        )
    with Streams(host_end) as streams:
        assert b"".join(iter(lambda: streams.read(3), b"")) == b"one two"
        assert streams.log_tail == b"warning!"

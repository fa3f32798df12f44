# SPDX-License-Identifier: GPL-2.0
#
# rds.py send|write|read SERVER CLIENT SIZE...: the client moves that many bytes to or from the
# server, by RDS over RDMA, and they are compared.

import random
import socket
import struct
import sys
from array import array

SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB = 276, 8, 0
SO_SNDBUFFORCE, SO_RCVBUFFORCE = 32, 33
RDS_CMSG_RDMA_ARGS, RDS_CMSG_RDMA_DEST, RDS_CMSG_RDMA_MAP, RDS_CMSG_RDMA_STATUS = 1, 2, 3, 4
RDS_RDMA_READWRITE, RDS_RDMA_FENCE, RDS_RDMA_USE_ONCE, RDS_RDMA_NOTIFY_ME = 1, 2, 8, 32
MAX_MESSAGE = 1 << 20


def rds_socket(address: str) -> socket.socket:
    end = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    end.setsockopt(SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB)
    for option in SO_SNDBUFFORCE, SO_RCVBUFFORCE:
        end.setsockopt(socket.SOL_SOCKET, option, 2 * MAX_MESSAGE)
    end.bind((address, 0))
    return end


def send(sender: socket.socket, receiver: socket.socket, data: bytes) -> bytes:
    sender.sendto(data, receiver.getsockname())
    return receiver.recv(MAX_MESSAGE)


def receive_control(end: socket.socket, kind: int) -> bytes:
    return {control[1]: control[2] for control in end.recvmsg(1, 256)[1]}[kind]


def offer(server: socket.socket, client: socket.socket, memory: "array[int]") -> int:
    """Registers the server's memory, and returns the cookie that the client gets for it."""
    # struct rds_get_mr_args
    region = struct.pack("=4Q", *memory.buffer_info(), 0, RDS_RDMA_READWRITE | RDS_RDMA_USE_ONCE)
    server.sendmsg([b"."], [(SOL_RDS, RDS_CMSG_RDMA_MAP, region)], 0, client.getsockname())
    return int.from_bytes(receive_control(client, RDS_CMSG_RDMA_DEST), sys.byteorder)


def rdma(server: socket.socket, client: socket.socket, data: bytes, write: bool) -> bytes:
    source, sink = array("B", data), array("B", bytes(len(data)))
    local, remote = (source, sink) if write else (sink, source)
    vector = array("Q", local.buffer_info())
    flags = RDS_RDMA_NOTIFY_ME | (RDS_RDMA_READWRITE if write else RDS_RDMA_FENCE)
    # struct rds_rdma_args
    args = struct.pack("=7Q", offer(server, client, remote), 0, len(data),
                       vector.buffer_info()[0], 1, flags, 0)
    client.sendmsg([b"."], [(SOL_RDS, RDS_CMSG_RDMA_ARGS, args)], 0, server.getsockname())
    server.recv(1)
    status = struct.unpack_from("=Qi", receive_control(client, RDS_CMSG_RDMA_STATUS))[1]
    if status:
        sys.exit(f"status {status} for {len(data)} bytes")
    return sink.tobytes()


def main(verb: str, server: socket.socket, client: socket.socket, sizes: list[int]) -> None:
    # Memory is registered through the connection's QP, so that has to exist.
    send(client, server, b".")
    for size in sizes:
        data = random.Random(size).randbytes(size)
        if verb == "send":
            moved = send(client, server, data)
        else:
            moved = rdma(server, client, data, {"write": True, "read": False}[verb])
        if moved != data:
            sys.exit(f"the data differs, at a size of {size}")


main(sys.argv[1], rds_socket(sys.argv[2]), rds_socket(sys.argv[3]), [*map(int, sys.argv[4:])])

# SPDX-License-Identifier: GPL-2.0
#
# smc.py ADDRESS CONNECTIONS BYTES: sends that much each way on some SMC connections at once,
# and compares what arrives.

import os
import random
import socket
import struct
import sys
from concurrent.futures import Future, ThreadPoolExecutor

AF_SMC = 43
NETLINK_GENERIC = 16
NLM_F_REQUEST, NLM_F_ACK = 1, 4
NLMSG_ERROR = 2
GENL_ID_CTRL, CTRL_CMD_GETFAMILY = 16, 3
CTRL_ATTR_FAMILY_ID, CTRL_ATTR_FAMILY_NAME = 1, 2
SMC_NETLINK_ADD_UEID, SMC_NETLINK_FLUSH_UEID = 10, 12
SMC_NLA_EID_TABLE_ENTRY = 1
# struct nlmsghdr and struct genlmsghdr
HEADER = struct.Struct("=IHHII BB2x")
ATTRIBUTE = struct.Struct("=HH")


def attribute(kind: int, value: bytes) -> bytes:
    return ATTRIBUTE.pack(ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def request(family: int, command: int, attributes: bytes = b"") -> bytes:
    """Returns the attributes of the reply."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as netlink:
        netlink.send(HEADER.pack(HEADER.size + len(attributes), family, NLM_F_REQUEST | NLM_F_ACK,
                                 0, 0, command, 1) + attributes)
        reply = netlink.recv(8192)
    if HEADER.unpack_from(reply)[1] == NLMSG_ERROR:
        error = -struct.unpack_from("=i", reply, 16)[0]
        if error:
            raise OSError(error, os.strerror(error))
    return reply[HEADER.size:]


def find_family(name: bytes) -> int:
    rest = request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, attribute(CTRL_ATTR_FAMILY_NAME, name + b"\0"))
    while True:
        length, kind = ATTRIBUTE.unpack_from(rest)
        if kind == CTRL_ATTR_FAMILY_ID:
            return int.from_bytes(rest[ATTRIBUTE.size:length], sys.byteorder)
        rest = rest[length + -length % 4:]


def set_eid() -> None:
    """RoCEv2 takes version 2 of SMC-R, which is offered only with an enterprise ID."""
    family = find_family(b"SMC_GEN_NETLINK")
    request(family, SMC_NETLINK_FLUSH_UEID)
    request(family, SMC_NETLINK_ADD_UEID,
            attribute(SMC_NLA_EID_TABLE_ENTRY, b"REFNIC".ljust(32) + b"\0"))


def smc_socket() -> socket.socket:
    """Python parses an address by the socket's family, and SMC has those of AF_INET."""
    return socket.socket(socket.AF_INET, fileno=socket.socket(AF_SMC).detach())


def send(end: socket.socket, data: bytes) -> None:
    end.sendall(data)
    end.shutdown(socket.SHUT_WR)


def compare(end: socket.socket, data: bytes) -> None:
    with end.makefile("rb") as stream:
        if stream.read() != data:
            raise ValueError("the data differs")


def main(address: str, connections: int, size: int) -> None:
    set_eid()
    with smc_socket() as listener, ThreadPoolExecutor(4 * connections) as pool:
        listener.bind((address, 0))
        listener.listen()
        jobs: list[Future[None]] = []
        for _ in range(connections):
            client = smc_socket()
            client.connect(listener.getsockname())
            server = listener.accept()[0]
            for sender, receiver in (client, server), (server, client):
                data = random.Random(len(jobs)).randbytes(size)
                jobs += [pool.submit(send, sender, data), pool.submit(compare, receiver, data)]
        for job in jobs:
            job.result()


main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

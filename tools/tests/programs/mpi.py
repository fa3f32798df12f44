# SPDX-License-Identifier: GPL-2.0
#
# mpi.py SIZE...: for two ranks. At each size, each kind of operation moves that many bytes in
# each direction, and they are compared.

import random
import sys
from importlib import import_module

# Importing MPI initialises it, and Open MPI's osc/pt2pt refuses a program that may have threads.
import_module("mpi4py").rc(threads=False)
MPI = import_module("mpi4py.MPI")
WORLD = MPI.COMM_WORLD
RANK = WORLD.Get_rank()
PEER = 1 - RANK


def exchange(ours: bytes) -> bytearray:
    theirs = bytearray(len(ours))
    WORLD.Sendrecv(ours, PEER, recvbuf=theirs, source=PEER)
    return theirs


def broadcast(ours: bytes) -> bytearray:
    theirs = bytearray(len(ours))
    for root in 0, 1:
        WORLD.Bcast(ours if root == RANK else theirs, root)
    return theirs


def allreduce(ours: bytes) -> bytearray:
    both = bytearray(len(ours))
    WORLD.Allreduce(ours, both, MPI.BXOR)
    return bytearray((int.from_bytes(both) ^ int.from_bytes(ours)).to_bytes(len(ours)))


def put(ours: bytes) -> bytearray:
    theirs = bytearray(len(ours))
    window = MPI.Win.Create(theirs, comm=WORLD)
    window.Fence()
    window.Put(ours, PEER)
    window.Fence()
    window.Free()
    return theirs


def get(ours: bytes) -> bytearray:
    theirs = bytearray(len(ours))
    window = MPI.Win.Create(bytearray(ours), comm=WORLD)
    window.Fence()
    window.Get(theirs, PEER)
    window.Fence()
    window.Free()
    return theirs


for operation in exchange, broadcast, allreduce, put, get:
    name = operation.__name__
    for size in map(int, sys.argv[1:]):
        data = [random.Random(f"{name} {size} {rank}").randbytes(size) for rank in (0, 1)]
        if operation(data[RANK]) != data[PEER]:
            print(f"rank {RANK}: {name} of {size} bytes gave wrong data", flush=True)
            WORLD.Abort(1)
    print(f"rank {RANK}: {name} is right", flush=True)

"""Makes recordings of loads and stores, as `ksym mem record` does on a CPU with PEBS."""

import struct

from support.recording import SAMPLE, SAMPLE_ID_ALL, USER, Recording, padded, record

RAW_EVENT, MMAP2, MMAP_DATA, MAP_SHARED, MAP_PRIVATE = 4, 10, 1 << 13, 1, 2
# IP, TID, TIME, ADDR, CPU, PERIOD, DATA_SRC, PHYS_ADDR, DATA_PAGE_SIZE and WEIGHT_STRUCT
FIELDS = 0x18f | 1 << 15 | 1 << 19 | 1 << 22 | 1 << 24


def source(op, level, snoop=2, locked=False, tlb=0xa):
    return op | level << 5 | snoop << 19 | locked << 25 | tlb << 26


L1_LOAD, RAM_LOAD, STORE = source(2, 0xa), source(2, 0x82, tlb=0x24), source(4, 0xa)
HITM, REMOTE_HITM = source(2, 0x42, snoop=0x10), source(2, 0x402, snoop=0x10)
LOCKED_HITM = source(2, 0x42, snoop=0x10, locked=True)


class MemoryRecording(Recording):
    def __init__(self, **options):
        super().__init__(event=struct.pack("<IIQQQQQ80x", RAW_EVENT, 128, 0x1cd, 1, FIELDS, 0, SAMPLE_ID_ALL),
                         **options)

    def data_map(self, path, start, size, *, pid, pgoff=0, shared=False, inode=0):
        body = struct.pack("<iiQQQ8xQ8xII", pid, pid, start, size, pgoff, inode, 3,
                           MAP_SHARED if shared else MAP_PRIVATE)
        self.sideband(MMAP2, USER | MMAP_DATA, body + padded(str(path)), pid)

    def access(self, address, data_src, *, ip=0x401000, pid=1, tid=None, cpu=0, weight=0, latency=0, mode=USER,
               times=1):
        for _ in range(times):
            body = struct.pack("<QiiQQQQIHHQQQ", ip, pid, tid or pid, 1000 + len(self.records), address, cpu, 1,
                               weight, latency, 3, data_src, 0x5000 | address & 0xfff, 4096)
            self.records.append(record(SAMPLE, mode, body))

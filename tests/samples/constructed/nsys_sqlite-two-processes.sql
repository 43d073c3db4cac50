-- Processes 100 and 200 use the same correlation numbers. A global id is (1 << 48) + (pid << 24) + tid.
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO StringIds VALUES
    (1, 'void relu<float>(T1 *, int)'), (2, 'relu'), (3, 'ampere_sgemm_128x64_tn'),
    (4, 'cudaLaunchKernel_v7000'), (5, 'cudaMemcpyAsync_v3020'), (6, 'ProfilerStep#4'), (7, 'python');

CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
    start INTEGER, "end" INTEGER, deviceId INTEGER, streamId INTEGER, correlationId INTEGER, globalPid INTEGER,
    demangledName INTEGER, shortName INTEGER
);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
    (5000, 7500, 0, 7, 11, (1 << 48) + (100 << 24), 1, 2),
    (2600, 9600, 1, 15, 11, (1 << 48) + (200 << 24), 3, 3);

CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
    start INTEGER, "end" INTEGER, deviceId INTEGER, streamId INTEGER, correlationId INTEGER, globalPid INTEGER,
    bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER
);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
    (1400, 1900, 0, 7, 10, (1 << 48) + (100 << 24), 4096, 1, 0, 2),
    (9700, 9900, 1, 15, 12, (1 << 48) + (200 << 24), 64, 2, NULL, NULL);

CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (
    start INTEGER, "end" INTEGER, deviceId INTEGER, streamId INTEGER, correlationId INTEGER, globalPid INTEGER,
    bytes INTEGER, memKind INTEGER
);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (7600, 7700, 0, 7, 13, (1 << 48) + (100 << 24), 512, 2);

CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (
    start INTEGER, "end" INTEGER, globalTid INTEGER, correlationId INTEGER, nameId INTEGER
);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
    (1200, 2000, (1 << 48) + (100 << 24) + 101, 10, 5),
    (2300, 2500, (1 << 48) + (100 << 24) + 101, 11, 4),
    (2100, 2400, (1 << 48) + (200 << 24) + 201, 11, 4);

CREATE TABLE NVTX_EVENTS (
    start INTEGER, "end" INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, endGlobalTid INTEGER,
    textId INTEGER
);
INSERT INTO NVTX_EVENTS VALUES
    (1000, 4000, 59, NULL, (1 << 48) + (100 << 24) + 101, NULL, 6),
    (2200, 2900, 59, 'aten::relu, seq = 3, op_id = 41, sizes = [[8, 64]]', (1 << 48) + (100 << 24) + 101, NULL, NULL),
    (3000, NULL, 34, 'a mark', (1 << 48) + (100 << 24) + 101, NULL, NULL);

CREATE TABLE ThreadNames (nameId INTEGER, priority INTEGER, globalTid INTEGER);
INSERT INTO ThreadNames VALUES (7, 0, (1 << 48) + (100 << 24) + 101);

CREATE TABLE TARGET_INFO_GPU (id INTEGER, name TEXT, computeMajor INTEGER);
INSERT INTO TARGET_INFO_GPU VALUES (0, 'NVIDIA A100', 8), (1, 'NVIDIA H100', 9), (2, 'NVIDIA T4', 7);

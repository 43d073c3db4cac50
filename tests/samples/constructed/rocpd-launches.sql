-- The columns of rocpd's views that matter here, over simpler tables. Timestamps exceed 2^53.
CREATE TABLE rocpd_info_agent (id INTEGER PRIMARY KEY, type TEXT, absolute_index INTEGER, product_name TEXT);
INSERT INTO rocpd_info_agent VALUES (1, 'CPU', 0, 'AMD EPYC'), (2, 'GPU', 2, 'AMD Instinct MI300X');

CREATE TABLE rocpd_info_kernel_symbol (id INTEGER PRIMARY KEY, display_name TEXT);
INSERT INTO rocpd_info_kernel_symbol VALUES (1, 'gemm_tile(float const*, float*, int)'), (2, 'relu(float*)');

CREATE TABLE rocpd_kernel_dispatch (
    kernel_id INTEGER, agent_id INTEGER, pid INTEGER, queue_id INTEGER, stack_id INTEGER, start BIGINT, "end" BIGINT
);
INSERT INTO rocpd_kernel_dispatch VALUES
    (1, 2, 70, 1, 3, 17000000000005001, 17000000000046002),
    (2, 2, 70, 1, 4, 17000000000050003, 17000000000052516),
    (1, 2, 70, 2, 5, 17000000000060005, 17000000000099012);

CREATE VIEW kernels AS
SELECT display_name AS name, pid, absolute_index AS agent_abs_index, queue_id, 0 AS stream_id, start, "end",
    "end" - start AS duration, stack_id, 0 AS corr_id
FROM rocpd_kernel_dispatch AS dispatch
JOIN rocpd_info_kernel_symbol AS symbol ON symbol.id = dispatch.kernel_id
JOIN rocpd_info_agent AS agent ON agent.id = dispatch.agent_id;

CREATE VIEW memory_copies AS
SELECT 'MEMORY_COPY_DEVICE_TO_HOST' AS name, 70 AS pid, 17000000000100001 AS start, 17000000000103001 AS "end",
    NULL AS queue_id, 0 AS stream_id, 4096 AS size, 2 AS src_agent_abs_index, 0 AS dst_agent_abs_index,
    'GPU' AS src_agent_type, 6 AS stack_id;

CREATE TABLE rocpd_region (
    category TEXT, name TEXT, pid INTEGER, tid INTEGER, start BIGINT, "end" BIGINT, stack_id INTEGER, extdata TEXT
);
INSERT INTO rocpd_region VALUES
    ('MARKER_CORE_RANGE_API', 'roctxThreadRangeA', 70, 71, 17000000000000001, 17000000000004001, 2,
        '{"message": "forward"}'),
    ('HIP_RUNTIME_API', 'hipLaunchKernel', 70, 71, 17000000000001001, 17000000000002501, 3, '{}');

CREATE VIEW regions AS SELECT * FROM rocpd_region;

-- What is in a file, from its footer alone. From the top of the checkout: sqlite3 < sql/inspect.sql
.load ./parquet_gpu
.mode box

SELECT num_rows, num_row_groups, file_size_bytes, created_by
FROM parquet_gpu_files('data/orders.parquet');

SELECT name, type, logical_type, sqlite_type
FROM parquet_gpu_schema('data/orders.parquet')
WHERE parent_id = 0;

-- The columns that take the most room, and the range of each.
SELECT path_in_schema, sum(total_compressed_size) AS bytes,
       min(stats_min_value) AS least, max(stats_max_value) AS greatest
FROM parquet_gpu_metadata('data/orders.parquet')
GROUP BY column_id
ORDER BY bytes DESC
LIMIT 4;

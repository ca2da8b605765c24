-- A join and a GROUP BY in plain SQL, which the parquet-gpu command runs in bulk:
-- ./parquet-gpu < sql/join.sql
.mode box

SELECT carrier, count(*) AS orders, sum(quantity) AS quantity
FROM 'data/orders.parquet' JOIN 'data/carriers.parquet' USING (mode)
GROUP BY carrier;

-- Under the command, only the rows of the result have reached SQLite.
SELECT parquet_gpu_stats() ->> 'rows_decoded' AS rows_decoded,
       parquet_gpu_stats() ->> 'rows_returned' AS rows_returned;

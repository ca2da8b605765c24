-- A first query, after .load; join.sql has one for the parquet-gpu command.
-- Run it from the top of the checkout: sqlite3 < sql/demo.sql
.load ./parquet_gpu
.mode box

SELECT mode, count(*) AS orders, round(sum(price * (1 - discount)), 2) AS revenue
FROM parquet_gpu('data/orders.parquet')
WHERE shipped >= '1995-01-01'
GROUP BY mode
ORDER BY revenue DESC;

-- A file this small would go to the CPU, so ask for the GPU if there is one.
SELECT parquet_gpu_config('device', iif(parquet_gpu_info() ->> 'gpu' IS NULL, 'cpu', 'gpu')) AS device,
       coalesce(parquet_gpu_info() ->> 'gpu', parquet_gpu_info() ->> 'gpu_error') AS gpu;

SELECT id, price, shipped, note FROM 'data/orders.parquet' ORDER BY price DESC LIMIT 3;

SELECT parquet_gpu_stats() ->> 'device' AS decoded_on,
       parquet_gpu_stats() ->> 'rows_decoded' AS rows_decoded;

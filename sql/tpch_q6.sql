-- TPC-H query 6, the forecast of a change in revenue. Run it from the top of the checkout:
-- sqlite3 < sql/tpch_q6.sql
-- The bounds on the discount are written out: in SQLite, 0.06 + 0.01 is less than 0.07.
.load ./parquet_gpu
.mode box

CREATE VIRTUAL TABLE temp.q6 USING parquet_gpu_query(
  SELECT sum(l_extendedprice * l_discount) AS revenue
  FROM 'data/lineitem.parquet'
  WHERE l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01'
    AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24);

SELECT * FROM q6;

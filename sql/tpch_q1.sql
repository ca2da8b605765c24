-- TPC-H query 1, the pricing summary report. Run it from the top of the checkout:
-- sqlite3 < sql/tpch_q1.sql
-- For 60M rows: tpchgen-cli parquet --scale-factor 10 --tables lineitem
.load ./parquet_gpu
.mode box

CREATE VIRTUAL TABLE temp.q1 USING parquet_gpu_query(
  SELECT l_returnflag, l_linestatus,
         sum(l_quantity) AS sum_qty,
         sum(l_extendedprice) AS sum_base_price,
         sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
         sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
         avg(l_quantity) AS avg_qty,
         avg(l_extendedprice) AS avg_price,
         avg(l_discount) AS avg_disc,
         count(*) AS count_order
  FROM 'data/lineitem.parquet'
  WHERE l_shipdate <= '1998-09-02'
  GROUP BY l_returnflag, l_linestatus);

SELECT * FROM q1 ORDER BY l_returnflag, l_linestatus;

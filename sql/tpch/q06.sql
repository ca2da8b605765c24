-- TPC-H query 6: forecasting revenue change.
-- The bounds on the discount are written out: in floating point, 0.06 + 0.01 is less than 0.07.
SELECT sum(l_extendedprice * l_discount) AS revenue
FROM lineitem
WHERE l_shipdate >= '1994-01-01'
  AND l_shipdate < date('1994-01-01', '+1 year')
  AND l_discount BETWEEN 0.05 AND 0.07
  AND l_quantity < 24;

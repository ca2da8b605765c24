-- Lists, maps and structs are JSON. From the top of the checkout: sqlite3 < sql/nested.sql
.load ./parquet_gpu
.mode box

-- json_each gives a row for each element of a list.
SELECT item.value ->> 'product' AS product, sum(item.value ->> 'quantity') AS sold
FROM 'data/baskets.parquet' AS basket, json_each(basket.items) AS item
GROUP BY product
ORDER BY product;

-- A struct's leaf is also a hidden column, which reads that leaf alone.
SELECT basket."address.city" AS city, count(*) AS baskets,
       count(labels ->> 'coupon') AS with_coupon
FROM 'data/baskets.parquet' AS basket
GROUP BY city
ORDER BY city;

-- Lists, maps and structs, through SQLite's JSON functions. From the top of the checkout:
-- sqlite3 < sql/nested.sql. With parquet-gpu in place of sqlite3, the engine runs each query from the
-- leaves that it names, and writes no JSON.
.load ./parquet_gpu
.mode box

-- json_each gives a row for each element of a list.
SELECT item.value ->> 'product' AS product, sum(item.value ->> 'quantity') AS sold
FROM 'data/baskets.parquet', json_each(items) AS item
GROUP BY product
ORDER BY product;

-- ->> reads a struct's field or a map's entry.
SELECT address ->> 'city' AS city, count(*) AS baskets, count(labels ->> 'coupon') AS with_coupon,
       max(json_array_length(items)) AS most_items
FROM 'data/baskets.parquet'
GROUP BY city
ORDER BY city;

-- The baskets that have tea in them, by where they were bought.
SELECT labels ->> 'channel' AS channel, count(*) AS with_tea
FROM 'data/baskets.parquet'
WHERE EXISTS (SELECT 1 FROM json_each(items) WHERE value ->> 'product' = 'tea')
GROUP BY channel
ORDER BY channel;

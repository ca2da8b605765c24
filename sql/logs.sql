-- A web log with percent-encoded URLs. From the top of the checkout: ./parquet-gpu < sql/logs.sql
.load ./parquet_gpu
.mode box

-- What people search for.
SELECT url_param(url, 'q') AS search, count(*) AS times
FROM 'data/hits.parquet'
WHERE url_path(url) = '/search'
GROUP BY search
ORDER BY times DESC
LIMIT 3;

-- The traffic of each section of the site.
SELECT '/' || split_part(url_path(url), '/', 2) AS section, count(*) AS hits
FROM 'data/hits.parquet'
GROUP BY section
ORDER BY hits DESC, section;

-- The shop's products, and how often their pages were not found.
SELECT regexp_extract(url_decode(url), '^/shop/([\w ]+)', 1) AS product,
       count(*) AS hits, sum(status = 404) AS missing
FROM 'data/hits.parquet'
WHERE product IS NOT NULL
GROUP BY product
ORDER BY product;

-- Requests that climb out of their folder, however they spell it.
SELECT url_decode(url) AS path, count(*) AS hits, count(DISTINCT url) AS spellings
FROM 'data/hits.parquet'
WHERE url_decode(url) LIKE '%../%'
GROUP BY path
ORDER BY path;

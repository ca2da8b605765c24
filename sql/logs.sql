-- A web log with percent-encoded URLs. From the top of the checkout: sqlite3 < sql/logs.sql
.load ./parquet_gpu
.mode box

-- What people search for. In a query string, + is a space.
SELECT substr(url_decode(url, 'form'), length('/search?q=') + 1) AS search, count(*) AS times
FROM 'data/hits.parquet'
WHERE url GLOB '/search[?]q=*'
GROUP BY search
ORDER BY times DESC
LIMIT 3;

-- Requests that climb out of their folder, however they spell it.
SELECT url_decode(url) AS path, count(*) AS hits, count(DISTINCT url) AS spellings
FROM 'data/hits.parquet'
WHERE url_decode(url) LIKE '%../%'
GROUP BY path
ORDER BY path;

-- Where the encoded text is not needed, the table can decode the column itself.
SELECT url, count(*) AS hits, sum(status = 404) AS missing
FROM parquet_gpu('data/hits.parquet', 'url_decode=url')
WHERE url LIKE '/shop/%'
GROUP BY url
ORDER BY url;

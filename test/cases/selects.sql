-- SELECTs that the generator seldom or never writes, over the tables of lib/select_tables.py.
-- There is one to a line. The order of its rows is compared if it ends with the word ORDERED.

-- Names
SELECT k AS id FROM p WHERE id > 3
SELECT k + 1 AS z FROM p WHERE z > 2
SELECT k + 1 AS z FROM p WHERE EXISTS (SELECT 1 FROM r WHERE r.id = z)
SELECT p.k + 1 AS z FROM p JOIN r ON r.id = z
SELECT id AS k, k AS id FROM p ORDER BY k DESC ORDERED
SELECT id AS k, k AS id FROM p ORDER BY k + 0, 1 ORDERED
SELECT j AS k, count(*) FROM p GROUP BY k, j
SELECT count(*) AS n FROM p GROUP BY k HAVING n > (SELECT min(id) FROM r WHERE id < n + 5)
SELECT "id", "no such column" FROM p WHERE s <> "abc"
SELECT P.ID, Temp.R.Id FROM TEMP.p JOIN temp.r ON P.k = R.K
SELECT o.rowid, o._rowid_, p.id FROM o JOIN p ON p.id = o.oid
SELECT * FROM (SELECT id, id, k, id FROM p)
SELECT "id:1" FROM (SELECT id, k AS id FROM p)
SELECT "k + 1" FROM (SELECT k + 1 FROM p)
SELECT true, false FROM (SELECT id AS "true", k FROM p)
SELECT id FROM p WHERE k IN (SELECT k FROM u)
SELECT x.id FROM p x, r x
SELECT x.j, x.cents FROM p x, r x
SELECT x.id FROM (p) x
SELECT x.j, x.cents FROM (p JOIN r USING (id)) x
WITH p AS (SELECT id + 100 AS id FROM r) SELECT * FROM p
WITH p AS (SELECT id + 100 AS id FROM temp.p) SELECT * FROM p
WITH a AS (SELECT * FROM b), b AS (SELECT id FROM p) SELECT * FROM a
WITH a AS (SELECT id FROM p) SELECT * FROM (WITH a AS (SELECT k FROM r) SELECT * FROM a), a
WITH a AS (SELECT id FROM p), b AS (SELECT * FROM a) SELECT * FROM (WITH a AS (SELECT 0) SELECT * FROM b)
WITH a AS (SELECT id FROM r) SELECT id FROM p WHERE k IN a
WITH unused AS (SELECT missing FROM p) SELECT id FROM p
WITH a(x, y) AS (SELECT id FROM p) SELECT * FROM a
WITH a AS (SELECT r.id FROM r WHERE r.k = p.k) SELECT id, (SELECT count(*) FROM a) FROM p
SELECT id, (WITH a AS (SELECT id FROM r WHERE r.k = p.k) SELECT count(*) FROM a, a b) FROM p

-- USING and NATURAL
SELECT k, p.k, r.k FROM p LEFT JOIN r USING (k)
SELECT k, p.k, r.k FROM p RIGHT JOIN r USING (k)
SELECT k, p.k, r.k, o.k FROM p FULL JOIN r USING (k) FULL JOIN o USING (k)
SELECT p.*, r.* FROM p FULL JOIN r USING (k)
SELECT * FROM u RIGHT JOIN (p FULL JOIN r USING (k, id)) USING (id)
SELECT * FROM p, r JOIN o USING (k) WHERE p.id = r.id
SELECT * FROM (SELECT id AS a FROM p) NATURAL JOIN (SELECT id AS b FROM r)
SELECT s FROM (SELECT folded AS s FROM o) JOIN p USING (s)
SELECT s FROM p JOIN (SELECT folded AS s FROM o) USING (s)
SELECT i FROM p FULL JOIN (SELECT t AS i FROM o) USING (i) WHERE i = '5'
SELECT day FROM p FULL JOIN r USING (day) WHERE day = '2024-01-01T00:00'

-- Outer joins
SELECT p.id, x.one FROM p LEFT JOIN (SELECT 1 AS one, k FROM r) x ON x.k = p.id
SELECT p.id, x.c FROM p LEFT JOIN (SELECT coalesce(i, 7) AS c, k FROM r) x ON x.k = p.id WHERE x.c IS NULL
SELECT p.id, r.id FROM p LEFT JOIN r ON 0
SELECT p.id, r.id FROM p FULL JOIN r ON NULL
SELECT p.id, r.id FROM p FULL JOIN r ON p.id > 6
SELECT p.id, z.id FROM z RIGHT JOIN p ON 1
SELECT p.id, r.id FROM p LEFT JOIN r ON p.k = r.k WHERE r.id NOT IN ()
SELECT p.id, r.id FROM p LEFT JOIN r ON p.k = r.k WHERE r.id NOT IN (SELECT id FROM z)
SELECT p.id, r.id FROM p LEFT JOIN r ON p.k = r.k WHERE r.id > 3 OR p.id > 6
SELECT p.id, r.id FROM p LEFT JOIN r ON p.k = r.k WHERE (r.id > 3) IS NOT TRUE
SELECT p.id, r.id FROM p LEFT JOIN r ON p.k = r.k WHERE NOT (r.id > 3 AND p.id > 6)
SELECT p.id, r.id FROM p LEFT JOIN r ON p.k = r.k WHERE 3 NOT BETWEEN r.id AND 1
SELECT p.id, r.id, u.id FROM p JOIN r ON r.id = u.id JOIN u ON u.j = p.k
SELECT p.id, r.id, u.id FROM p LEFT JOIN r ON r.id = u.id JOIN u ON u.j = p.k
SELECT p.id, r.id, u.id FROM p JOIN r ON p.k = r.k AND p.id < 0 RIGHT JOIN u ON u.id = p.id

-- Subqueries
SELECT id, k NOT IN (SELECT k FROM r), k IN (SELECT k FROM z), NULL IN (SELECT id FROM r) FROM p
SELECT id, k NOT IN (SELECT r.k FROM r WHERE r.id > p.id) FROM p
SELECT id, (k, j) IN (SELECT k, id FROM r), (k, j) NOT IN (SELECT k, i FROM r) FROM p
SELECT id, (SELECT count(*) + 1 FROM r WHERE r.k = p.k) FROM p
SELECT id, (SELECT coalesce(max(r.id), p.id) FROM r WHERE r.k = p.k) FROM p
SELECT id, (SELECT total(r.id) FROM r WHERE r.k = p.k HAVING count(*) <> 1) FROM p
SELECT id, (SELECT count(*) FROM r WHERE r.k = p.k GROUP BY r.k) FROM p
SELECT id, (SELECT sum(r.id * p.id) FROM r WHERE r.k = p.k) FROM p
SELECT id, (SELECT count(*) FROM r WHERE r.k = p.k LIMIT 0), (SELECT count(*) FROM r LIMIT 1 OFFSET 1) FROM p
SELECT id, (SELECT r.id FROM r WHERE r.k = p.k), (SELECT id FROM r), (SELECT id FROM z) FROM p
SELECT id, (SELECT p.k), (SELECT p.k WHERE p.id > 3), EXISTS (SELECT p.k WHERE p.k > 1) FROM p
SELECT id FROM p WHERE EXISTS (SELECT max(id) FROM r WHERE r.k = p.k)
SELECT id FROM p WHERE EXISTS (SELECT 1 FROM r WHERE r.k = p.k LIMIT 1 OFFSET 1)
SELECT id FROM p WHERE EXISTS (SELECT DISTINCT k FROM r WHERE r.k = p.k LIMIT 0)
SELECT k FROM p WHERE EXISTS (SELECT DISTINCT count(*) FROM r GROUP BY id LIMIT 1 OFFSET 2)
SELECT id FROM p WHERE NOT EXISTS (SELECT 1 FROM r WHERE p.id > 5)
SELECT id FROM p WHERE EXISTS (SELECT 1 FROM r WHERE EXISTS (SELECT 1 FROM u WHERE u.j = p.j AND u.id = r.id))
SELECT (SELECT max(p.id) FROM r) FROM p
SELECT k, (SELECT count(*) FROM r WHERE r.id < max(p.id)) FROM p GROUP BY k
SELECT k, (SELECT sum(p.id)) FROM p GROUP BY k
SELECT sum((SELECT count(*) FROM r WHERE r.k = p.k)) FROM p
SELECT id FROM p ORDER BY (SELECT count(*) FROM r WHERE r.k = p.k), id ORDERED
SELECT id FROM p LIMIT (SELECT count(*) FROM u) ORDERED
SELECT id FROM p WHERE i = (SELECT t FROM o WHERE o.id = p.id)
SELECT id FROM p WHERE s = (SELECT folded FROM o WHERE o.id = p.id)
SELECT id FROM p WHERE lower(s) IN (SELECT folded FROM o)
SELECT id FROM p WHERE s IN (SELECT folded FROM o)
SELECT id FROM p WHERE s IN (SELECT t COLLATE NOCASE FROM o)
SELECT id FROM p WHERE s IN (SELECT t FROM o UNION SELECT n FROM o)
SELECT id FROM p WHERE s IN (VALUES (5), ('b'))

-- Groups, compounds and order
SELECT count(*), max(id), sum(id), total(id) FROM z
SELECT count(*) FROM p, z
SELECT count(*) FROM (SELECT count(*) FROM z)
SELECT count(*) FROM (SELECT k FROM z GROUP BY k)
SELECT 1 FROM (SELECT max(id) AS m FROM p) WHERE 0
SELECT * FROM (SELECT count(*) AS n, 5 AS five FROM p) WHERE five = 6
SELECT count(*) FROM z GROUP BY 'a'
SELECT * FROM (SELECT id FROM p ORDER BY k DESC, id LIMIT 5) WHERE id > 3
SELECT id FROM (SELECT * FROM p ORDER BY k DESC, id) ORDERED
SELECT id FROM (SELECT * FROM p ORDER BY k DESC, id) LIMIT 3 ORDERED
SELECT id FROM (SELECT * FROM p LIMIT 7 OFFSET 1) LIMIT 4 OFFSET 5 ORDERED
SELECT id FROM p UNION ALL SELECT id FROM r LIMIT 15 ORDERED
SELECT k FROM p UNION SELECT j FROM u ORDERED
SELECT k FROM p EXCEPT SELECT id FROM u UNION ALL SELECT id FROM r INTERSECT SELECT j FROM p
SELECT k AS a FROM p UNION SELECT id AS b FROM r ORDER BY b DESC ORDERED
SELECT k + 1 FROM p UNION SELECT id FROM r ORDER BY k + 1 ORDERED
SELECT count(*) FROM (SELECT lower(s) FROM p UNION SELECT folded FROM o)
SELECT count(*) FROM (SELECT s FROM p UNION SELECT folded FROM o)
SELECT count(*) FROM (SELECT s FROM p UNION SELECT t COLLATE NOCASE FROM o)
SELECT count(*) FROM (SELECT day FROM p INTERSECT SELECT at FROM u)
SELECT count(*) FROM (SELECT DISTINCT k, s FROM p)
SELECT id, max(half) FROM p WHERE id IN (SELECT max(id) FROM p)
SELECT * FROM (VALUES (1, 'a'), (2.0, x'61'), ('2', NULL)) JOIN p ON k = column1
VALUES (1), ((SELECT max(id) FROM p))
SELECT 1 UNION SELECT 2 WHERE 0
SELECT p.id, value FROM p, json_each('[1, 2]') WHERE value = p.k

-- Affinity and collation
SELECT id FROM p WHERE iif(k BETWEEN 0 AND 9 COLLATE NOCASE, 'a', '') = 'A'
SELECT id FROM p WHERE iif(k NOT BETWEEN 8 COLLATE NOCASE AND 9, 'a', '') = 'A'
SELECT id FROM p WHERE iif(k COLLATE NOCASE BETWEEN 0 AND 9, 'a', '') = 'A'
SELECT id FROM p WHERE iif(k NOT IN (8, 9 COLLATE NOCASE), 'a', '') = 'A'
SELECT id FROM p WHERE iif((k, k) <> (9, 9 COLLATE NOCASE), 'a', '') = 'A'
SELECT id FROM p WHERE iif((k, k) <> (9 COLLATE NOCASE, 9), 'a', '') = 'A'
SELECT id FROM p WHERE iif((k, k COLLATE NOCASE) NOT IN (SELECT 9, 9), 'a', '') = 'A'
SELECT id FROM p WHERE iif(k COLLATE NOCASE NOT IN (SELECT 9), 'a', '') = 'A'
SELECT id FROM p WHERE iif((SELECT 1 COLLATE NOCASE), 'a', '') = 'A'
SELECT id FROM p WHERE iif('a' LIKE 'a' ESCAPE 'x' COLLATE NOCASE, 'a', '') = 'A'
SELECT id, (SELECT count(*) FROM p x WHERE x.day = p.at) FROM p
SELECT id FROM r WHERE name >= (SELECT max(name) FROM p WHERE day = r.day)
SELECT id FROM p WHERE f IN (SELECT coalesce(i, id) FROM p)
SELECT r.k FROM r FULL JOIN p USING (id), p x WHERE x.k = p.k AND printf('%s', x.j) IN (3, 2)
SELECT id, b IS NOT FALSE, b + 0 FROM r
SELECT r.id FROM r JOIN p ON r.id = p.id AND b LIKE 'a%'

-- An expression of the keys that a join also compares
SELECT b.i, b.i + 1 FROM r a, r b WHERE b.i + 1 < a.k GROUP BY b.i
SELECT b.k, count(*), sum(b.k + 1) FROM p a, p b WHERE b.k + 1 < a.id GROUP BY b.k HAVING b.k + 1 > 2
SELECT a.k, count(*) FROM p a JOIN p b ON -a.k < b.k - 4 GROUP BY a.k ORDER BY -a.k ORDERED
SELECT DISTINCT a.k FROM p a JOIN p b ON -a.k < b.k - 4 ORDER BY -a.k ORDERED
SELECT a.k + 1, b.k * 2, count(DISTINCT a.id) FROM p a, p b WHERE a.k + 1 < b.k * 2 GROUP BY a.k + 1, b.k
SELECT a.k + 1, count(b.id) FROM p a LEFT JOIN p b ON a.k + 1 < b.k GROUP BY a.k
SELECT a.s FROM p a GROUP BY a.s HAVING coalesce(count(*), NULL) IN (SELECT o.k FROM o WHERE o.k < a.s GROUP BY 1, 1)

#!/bin/sh
# Usage: shards.sh PATH N
# The report of report.sh, from N processes under GNU parallel that each read every Nth file.
set -eu

extension=${PARQUET_GPU_LIBRARY:-./parquet_gpu}
path=$(printf '%s\n' "${1:?usage: shards.sh PATH N}" | sed "s/'/''/g")
shards=${2:?usage: shards.sh PATH N}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for shard in $(seq "$shards"); do
  cat > "$work/$shard.sql" << END
.load "$extension"
SELECT mode, count(*), quote(sum(price))
FROM parquet_gpu('$path', 'shard=$shard/$shards')
GROUP BY mode;
END
done

# Each process would otherwise start a thread for every core.
export PARQUET_GPU_THREADS=$((($(nproc) + shards - 1) / shards))
# One failed shard fails the job, so that a part is never taken for the whole.
parallel --halt now,fail=1 'sqlite3 -batch -bail -init /dev/null -csv < {}' ::: "$work"/*.sql \
  > "$work/parts.csv"

sqlite3 -batch -bail -init /dev/null -csv -header << END
CREATE TABLE parts (mode TEXT, orders INTEGER, revenue REAL);
.import "$work/parts.csv" parts
SELECT mode, sum(orders) AS orders, printf('%.2f', sum(revenue)) AS revenue
FROM parts
GROUP BY mode
ORDER BY mode;
END

#!/bin/sh
# Usage: report.sh PATH
# Orders and revenue by mode of transport, as CSV. PATH is a file, a folder or a glob.
set -eu

extension=${PARQUET_GPU_LIBRARY:-./parquet_gpu}
# A path cannot be a bound parameter, so double its quotes.
path=$(printf '%s\n' "${1:?usage: report.sh PATH}" | sed "s/'/''/g")

# With -bail, the first error ends the script with a status other than 0.
sqlite3 -batch -bail -init /dev/null -csv -header -cmd ".load \"$extension\"" << END
SELECT mode, count(*) AS orders, printf('%.2f', sum(price)) AS revenue
FROM parquet_gpu('$path')
GROUP BY mode
ORDER BY mode;
END

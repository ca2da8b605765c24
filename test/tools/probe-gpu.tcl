# Usage: testfixture probe-gpu.tcl EXTENSION
# Print a list of two items: the GPU that the extension sees, and else why there is none.
set extension [lindex $argv 0]
sqlite3 db :memory:
db enable_load_extension 1
db eval {SELECT load_extension($extension)}
puts [db eval {
  SELECT json_extract(info, '$.gpu'), json_extract(info, '$.gpu_error')
  FROM (SELECT parquet_gpu_info() AS info)
}]
db close

# For tests of parquet_gpu_query that compare it with SQLite on its own.

proc quoted {text} { return '[string map {' ''} $text]' }

proc call {sql} { return "parquet_gpu_query([quoted $sql])" }

proc create {sql {table temp.q} {db db}} {
  $db eval "DROP TABLE IF EXISTS $table; CREATE VIRTUAL TABLE $table USING [call $sql]"
}

# The names of a statement's columns, and then its rows in order, as literals. Or its error.
proc outcome {db sql} {
  if {[catch {sqlite3_prepare_v2 $db $sql -1 tail} statement]} { return [sqlite3_errmsg $db] }
  set count [sqlite3_column_count $statement]
  for {set i 0} {$i < $count} {incr i} { lappend names [sqlite3_column_name $statement $i] }
  set rows [list $names]
  while {[sqlite3_step $statement] eq "SQLITE_ROW"} {
    set row {}
    for {set i 0} {$i < $count} {incr i} {
      lappend row [string index [sqlite3_column_type $statement $i] 0][sqlite3_column_text $statement $i]
    }
    lappend rows $row
  }
  expr {[sqlite3_finalize $statement] eq "SQLITE_OK" ? $rows : [sqlite3_errmsg $db]}
}

proc query_outcome {sql {db db}} {
  expr {[catch {create $sql temp.q $db} message] ? $message : [outcome $db {SELECT * FROM q}]}
}

# What the last query's statistics say: its operators, and why SQLite ran the rest.
proc operators {} {
  db eval {SELECT json_extract(value, '$.operator') FROM json_each(parquet_gpu_stats(), '$.operators')}
}
proc reasons {{db db}} { $db eval {SELECT value FROM json_each(parquet_gpu_stats(), '$.left_to_sqlite')} }

# The query gives the names and rows that SQLite gives for `plain` as a subquery.
proc agrees {name sql {plain ""}} {
  if {$plain eq ""} { set plain $sql }
  db eval $plain ;# an error here is a mistake in the test
  set expected [outcome db "SELECT * FROM ($plain\n)"]
  do_test $name [list difference $sql $expected] {}
}

proc difference {sql expected} {
  set got [query_outcome $sql]
  expr {$got eq $expected ? "" : "$got, not $expected"}
}

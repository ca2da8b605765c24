# Compares the extension with the rows and errors that expected.py has saved in expected.db.

# tester.tcl moves the page that SQLite keeps for locks to 64 KB, where Python's SQLite stores data.
sqlite3_test_control_pending_byte 0x40000000

proc quote_name {name} { return "\"[string map {\" \"\"} $name]\"" }

proc attach_expected {} {
  if {![db exists {SELECT 1 FROM pragma_database_list WHERE name = 'expected'}]} {
    db eval {ATTACH 'expected.db' AS expected}
  }
}

# Scan TABLE once, and say how it differs from expected.NAME in its columns, its number of rows,
# their order, a rowid, a type or a value, or if another device did the work. Empty if it does not.
proc differences {table name} {
  attach_expected
  set names [db eval {SELECT name FROM pragma_table_info($name, 'expected')}]
  set found [db eval {SELECT name FROM pragma_table_info($table)}]
  if {$found ne $names} { return "the columns are {$found}, not {$names}" }

  set columns [lmap column $names {quote_name $column}]
  db eval "
    DROP TABLE IF EXISTS temp.scanned;
    CREATE TEMP TABLE scanned (scanned_rowid, [join $columns ,]);
    INSERT INTO scanned SELECT rowid, * FROM $table;
  "
  set wanted "expected.[quote_name $name]"
  lassign [db eval "SELECT count(*), (SELECT count(*) FROM $wanted) FROM scanned"] rows wanted_rows
  if {$rows != $wanted_rows} { return "$rows rows, not $wanted_rows" }
  db eval {SELECT rowid AS row, scanned_rowid FROM scanned WHERE scanned_rowid IS NOT rowid} {
    return "row $row has rowid $scanned_rowid"
  }

  # SQL takes -0.0 for 0.0; Tcl spells them apart.
  db func spelling {format %s}
  foreach column $columns {
    db eval "
      SELECT s.rowid AS row, substr(quote(s.$column), 1, 80) AS got,
             substr(quote(e.$column), 1, 80) AS want
      FROM scanned s JOIN $wanted e ON e.rowid = s.rowid
      WHERE s.$column IS NOT e.$column OR typeof(s.$column) != typeof(e.$column)
         OR CASE WHEN typeof(e.$column) = 'real' AND e.$column = 0
                 THEN spelling(s.$column) IS NOT spelling(e.$column) END
    " {
      return "row $row, column $column: $got, not $want"
    }
  }
  if {$rows > 0} { return [wrong_device] }
}

# Empty if the back end under test decoded every page of the last scan.
proc wrong_device {} {
  lassign [expr {$::device eq "gpu" ? "gpu_pages host_pages" : "host_pages gpu_pages"}] own other
  if {[scan_stat device] ne $::device || [scan_stat $own] + [scan_stat cache_hits] == 0 || [scan_stat $other] != 0} {
    return "not decoded on the $::device: [db one {SELECT parquet_gpu_stats()}]"
  }
}

# Read every cell of FILE. The result is {0 ROWS} or {1 MESSAGE}.
proc read_outcome {file {options ""}} {
  set failed [catch {
    open_parquet t $file $options
    db eval {SELECT rowid, * FROM t}
  } result]
  list $failed $result
}

# Empty if reading FILE fails with "FILE: PATTERN".
proc wrong_error {file options pattern} {
  lassign [read_outcome $file $options] failed message
  if {!$failed} { return "no error, where \"$pattern\" was expected" }
  if {![string match "$file: $pattern" $message]} { return "\"$message\", not \"$pattern\"" }
}

proc set_budgets {host {gpu ""}} {
  if {$gpu eq ""} { set gpu $host }
  db eval {SELECT parquet_gpu_config('host_memory', $host), parquet_gpu_config('gpu_memory', $gpu)}
}

# Empty if the last scan stayed within 1 MB of each kind of memory, and used what it must.
proc over_budget {} {
  foreach kind [expr {$::device eq "gpu" ? "host gpu" : "host"}] {
    set peak [scan_stat peak_${kind}_memory]
    if {$peak == 0 || $peak > 1 << 20} { return "peak_${kind}_memory is $peak" }
  }
}

# Like differences, with so little memory that batches must end inside pages.
proc differences_when_cut {table name} {
  set before [db eval {SELECT parquet_gpu_config('host_memory'), parquet_gpu_config('gpu_memory')}]
  set_budgets 1MB
  try {
    set found [differences $table $name]
  } finally {
    set_budgets {*}$before
  }
  if {$found eq "" && [scan_stat batches] < 4} { return "only [scan_stat batches] batches" }
  return $found
}

# One test for each case in expected.db. Those called cut-* are read with little memory.
proc run_cases {} {
  attach_expected
  foreach {name file options error} [db eval {SELECT * FROM expected.cases ORDER BY rowid}] {
    if {$error ne ""} {
      do_test $name [list wrong_error $file $options $error] {}
    } else {
      set compare [expr {[string match cut-* $name] ? "differences_when_cut" : "differences"}]
      do_test $name "[list open_parquet t $file $options]; [list $compare t $name]" {}
    }
  }
}

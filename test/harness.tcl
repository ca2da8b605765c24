# What every test file sources: SQLite's tester.tcl, and the commands that docs/testing.md lists.
# tools/run.tcl starts a file once for each back end, and describes that pass in the environment.

if {![info exists ::env(PQ_TEST_BACKEND)]} {
  puts stderr "Run this file with: make test TESTS=[file rootname [file tail $::argv0]]"
  exit 2
}

set ::root [file dirname [file dirname [file normalize [info script]]]]
set ::backend $::env(PQ_TEST_BACKEND)
set ::device [expr {$::backend eq "cpu" ? "cpu" : "gpu"}]
set ::extension $::env(PQ_TEST_EXTENSION)
set ::shells $::env(PQ_TEST_SHELLS)
set ::is_wrapped $::env(PQ_TEST_WRAPPED)
set ::is_sanitized [info exists ::env(LD_PRELOAD)]
set ::is_slow [expr {$::is_sanitized && $::backend eq "sim"}] ;# a statement takes most of a second
set ::testprefix [file rootname [file tail $::argv0]]
set ::testdir [file dirname [info nameofexecutable]]

namespace eval harness {
  variable private [pwd]    ;# holds the scratch folder, and the files that tests should not see
  variable stats {}         ;# for each connection, the parquet_gpu_stats() that was last looked at
  variable kernels_only 0   ;# whether a page decoded on the host fails the current test
  variable gpu_pages 0
  variable skipped 0
  variable sanitizer_exit 86
}

source $::root/test/tools/tcl-library.tcl
source $::testdir/tester.tcl
sqlite3_test_control_pending_byte 0x40000000 ;# tester.tcl moves it; other programs do not

# This process has read its sanitizer options; these are for the programs that it starts, whose own
# leaks are not ours.
append ::env(ASAN_OPTIONS) :detect_leaks=0:exitcode=$harness::sanitizer_exit
append ::env(UBSAN_OPTIONS) :exitcode=$harness::sanitizer_exit

# CREATE VIRTUAL TABLE remembers paths there.
set ::env(XDG_STATE_HOME) $harness::private/state

# ---- Back ends

proc foreach_backend {body} {
  connect db
  harness::with_kernels_only [expr {$::device eq "gpu"}] $body
}

# foreach_backend, for tests of many pages or bytes, which a wrapper would make too slow.
proc heavy {name body} {
  if {$::is_wrapped} { return [skip_test $name "too heavy to run under a wrapper"] }
  uplevel 1 [list foreach_backend $body]
}

proc once {body} {
  if {$::backend ne "cpu"} return
  connect db
  uplevel 1 $body
}

# For tests inside foreach_backend that use the CPU back end on purpose.
proc on_any_device {body} {
  harness::with_kernels_only 0 $body
}

proc harness::with_kernels_only {value body} {
  variable kernels_only
  set before $kernels_only
  set kernels_only $value
  try {
    uplevel 2 $body
  } finally {
    set kernels_only $before
    if {!$value && $::device eq "gpu"} { catch new_host_pages }
  }
}

# The pages that the host decoded, in each connection's last scan if it was not looked at before.
proc harness::new_host_pages {} {
  variable stats
  variable gpu_pages
  set host_pages 0
  dict for {name seen} $stats {
    if {[info commands ::$name] eq ""} continue
    # A test may have set a length limit that the statistics would pass.
    set limit [sqlite3_limit $name SQLITE_LIMIT_LENGTH 1000000]
    set has_failed [catch {::$name one {SELECT parquet_gpu_stats()}} now]
    sqlite3_limit $name SQLITE_LIMIT_LENGTH $limit
    if {$has_failed} {
      # The test has given the name to a connection without the extension.
      if {[string match "no such function*" $now]} continue
      error $now
    }
    if {$now eq $seen} continue
    dict set stats $name $now
    incr gpu_pages [counter $now gpu_pages]
    incr host_pages [counter $now host_pages]
  }
  return $host_pages
}

proc harness::counter {json key} {
  if {![regexp "\"$key\": *(\\d+)" $json -> value]} { error "no $key in $json" }
  return $value
}

# A silent fallback to the CPU would pass every comparison, so it fails the test here.
rename do_test harness::tester_do_test
proc do_test {name command expected} {
  set errors [set_test_counter errors]
  uplevel 1 [list harness::tester_do_test $name $command $expected]
  if {!$harness::kernels_only} return
  if {![catch harness::new_host_pages problem]} {
    if {$problem == 0} return
    set problem "the host decoded $problem pages on the $::backend back end"
  }
  if {[set_test_counter errors] == $errors} {
    fix_testname name
    puts "! $name: $problem"
    fail_test $name
  }
}

proc skip_test {name reason} {
  fix_testname name
  incr harness::skipped
  puts "Skipped $name: $reason"
}

rename finish_test harness::tester_finish_test
proc finish_test {} {
  foreach name [dict keys $harness::stats] { catch {$name close} }
  set failed [set_test_counter errors]
  set passed [expr {max(0, [set_test_counter count] - $failed)}]
  puts "\nResult: passed $passed failed $failed skipped $harness::skipped\
      gpu_pages $harness::gpu_pages"
  harness::tester_finish_test
}

# ---- Connections and files

proc connect {name {file :memory:}} {
  if {[info commands ::$name] ne ""} { $name close }
  sqlite3 $name $file -uri [string match file:* $file]
  $name enable_load_extension 1
  $name eval {SELECT load_extension($::extension)}
  $name eval {SELECT parquet_gpu_config('device', $::device)}
  dict set harness::stats $name [$name one {SELECT parquet_gpu_stats()}]
  return
}

# For a file that counts what scans read and decode. It holds for all connections made after it.
proc without_cache {} {
  set ::env(PARQUET_GPU_CACHE) off
}

proc data_path {name} {
  file join $::root data $name
}

proc open_parquet {table file {options ""}} {
  if {![file exists $file] && [file exists [data_path $file]]} { set file [data_path $file] }
  set arguments '[string map {' ''} $file]'
  if {$options ne ""} { append arguments ", $options" }
  db eval "DROP TABLE IF EXISTS temp.$table"
  db eval "CREATE VIRTUAL TABLE temp.$table USING parquet_gpu($arguments)"
}

# Copy a table, with its rowids, declared types and collations, to a new ordinary table. Gives the
# names of the columns. With `table_xinfo`, the hidden ones are copied too.
proc copy_table {from to {pragma table_info}} {
  set names {}
  set declarations {}
  foreach {name type} [db eval "SELECT name, type FROM pragma_$pragma\('$from')"] {
    lappend names $name
    set collation [lindex [sqlite3_table_column_metadata db {} $from $name] 1]
    lappend declarations "\"$name\" $type COLLATE \"$collation\""
  }
  set columns \"[join $names {", "}]\"
  db eval "DROP TABLE IF EXISTS $to; CREATE TABLE $to ([join $declarations ,]);
           INSERT INTO $to (rowid, $columns) SELECT rowid, $columns FROM $from"
  return $names
}

# Whether an error refuses a comparison that cannot mean what it says. types.test checks when.
proc is_refused_comparison {message} {
  regexp {but is compared with the|is a boolean, which never equals} $message
}

proc scan_stat {key {connection db}} {
  set path "\$.$key"
  if {[$connection one {SELECT json_type(parquet_gpu_stats(), $path) IS NULL}]} {
    error "parquet_gpu_stats() has no $key"
  }
  $connection one {SELECT json_extract(parquet_gpu_stats(), $path)}
}

# ---- Other programs

# Run Python source text, which may be indented as a whole, with args as sys.argv[1:].
proc python {script args} {
  set file [harness::write_private script.py [harness::dedent $script]]
  set environment [list PYTHONPATH=$::root/test/lib:$::root/test/cases:$::root/ext/python \
      PYTHONDONTWRITEBYTECODE=1 PYTHONUTF8=1 PARQUET_GPU_LIBRARY=$::extension]
  if {[harness::imports_package $script]} {
    if {![info exists ::env(PARQUET_GPU_DEVICE)]} { lappend environment PARQUET_GPU_DEVICE=$::device }
  } elseif {[string first $::extension "$script [join $args]"] < 0} {
    # A sanitizer's runtime slows Python, so only a script that may load the extension gets it.
    lappend environment LD_PRELOAD=
  }
  set errors $harness::private/stderr
  if {[catch {exec env {*}$environment $::env(PQ_TEST_PYTHON) $file {*}$args 2> $errors} output]} {
    set channel [open $errors]
    append output \n [read $channel]
    close $channel
    error $output
  }
  return $output
}

# Whether Python source imports parquet_gpu, itself or through modules of test/lib or test/cases.
proc harness::imports_package {source {seen {}}} {
  foreach {- names} [regexp -all -inline -line {(?:^|;)\s*(?:import|from) ([\w., ]+)} $source] {
    foreach name [regexp -all -inline {\w+} $names] {
      if {$name eq "parquet_gpu"} { return 1 }
      set module [lindex [glob -nocomplain -directory $::root/test lib/$name.py cases/$name.py] 0]
      if {$name in $seen || $module eq ""} continue
      lappend seen $name
      set channel [open $module]
      set text [read $channel]
      close $channel
      if {[imports_package $text $seen]} { return 1 }
    }
  }
  return 0
}

proc has_python_module {name} {
  python {
    import importlib.util, sys
    print(int(importlib.util.find_spec(sys.argv[1]) is not None))
  } $name
}

# Returns standard output and standard error together. An SQL error is output; a crash is an error.
proc shell {shell script} {
  set input [harness::write_private script.sql [harness::dedent $script]\n]
  set environment {}
  if {![info exists ::env(PARQUET_GPU_DEVICE)]} { set environment PARQUET_GPU_DEVICE=$::device }
  set pipe [open |[list env {*}$environment $shell -batch -init /dev/null \
      -cmd ".load '$::extension'" < $input 2>@1]]
  set output [read -nonewline $pipe]
  try {
    close $pipe
  } trap CHILDSTATUS {- options} {
    if {[lindex [dict get $options -errorcode] 2] >= $harness::sanitizer_exit} { error $output }
  } trap CHILDKILLED {message} {
    error "$output\n$message"
  }
  return $output
}

proc harness::write_private {name text} {
  variable private
  set channel [open $private/$name w]
  puts -nonewline $channel $text
  close $channel
  return $private/$name
}

# Take the indentation of the first line that has text from every line.
proc harness::dedent {text} {
  if {![regexp -line {^( *)\S} $text -> indent]} { return $text }
  regsub -all -line "^$indent" $text ""
}

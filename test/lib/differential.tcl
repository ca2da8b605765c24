# Runs the generators of whole statements, in each version of SQLite that was fetched.

set is_slow [expr {$::is_wrapped || [info exists env(LD_PRELOAD)]}]

proc is_present {library} { expr {$library ne "" && (![string match */* $library] || [file exists $library])} }

# Run BODY with $library set to each one's path, and $name to its version.
proc foreach_library {body} {
  upvar 1 library library name name
  foreach library $::env(PQ_TEST_LIBRARIES) {
    if {![regexp {sqlite-([^/]+)/(lib/)?[^/]+$} $library -> name]} { set name system }
    if {[is_present $library]} { uplevel 1 $body } else { skip_test $name "there is no $library" }
  }
}

# The lines of KIND_differential.py that tell of differences. The last line's counts go to $::counts.
proc differences {kind library args} {
  set script "import ${kind}_differential\n${kind}_differential.main()"
  set lines [split [python $script $::extension $library --device $::device {*}$args] \n]
  set ::counts [lindex $lines end]
  puts $::counts
  join [lsearch -all -inline -not [lrange $lines 0 end-1] {-- *}] \n
}

proc share {name} { expr {double([dict get $::counts $name]) / [dict get $::counts statements]} }

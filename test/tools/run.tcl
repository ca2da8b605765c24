# Run each test file on each back end, every pass in its own process and scratch folder.
set usage {Usage: testfixture run.tcl --extension FILE [OPTION...]
  --extension FILE      the extension, for the cpu and gpu back ends, with parquet-gpu beside it
  --sim-extension FILE  its build on the kernel stand-in, for the sim back end
  --backends 'LIST'     of cpu, sim and gpu (default: all that are present)
  --tests 'LIST'        names or patterns of test/*.test and of the programs (default: all)
  --programs 'LIST'     programs that test the kernel stand-in, run with the sim back end
  --shells 'LIST'       sqlite3 shells, oldest first; missing ones are left out
  --libraries 'LIST'    SQLite libraries to compare statements in; missing ones are skipped tests
  --too-old-library SO  one that the extension must refuse to load in
  --python FILE         a Python with pyarrow and numpy (default: python3)
  --dask-python FILE    one with Dask too; if it is missing, those tests are skipped
  --jobs N              passes at once (default: the number of cores)
  --timeout SECONDS     for one pass (default: 300)
  --wrapper 'COMMAND'   put before testfixture in each pass; heavy tests are then skipped
  --preload 'LIST'      libraries for LD_PRELOAD in each pass
  --require-gpu         fail unless the gpu back end runs
  --verbose             show the output of every pass}

set tools [file dirname [file normalize [info script]]]
source $tools/tcl-library.tcl
fconfigure stdout -buffering line

proc refuse {message} {
  puts stderr $message
  exit 2
}

# An empty value leaves an option at its default.
proc parse_options {words} {
  global option
  array set option {
    extension "" sim-extension "" backends "" tests * programs "" shells sqlite3 python python3
    libraries libsqlite3.so.0 too-old-library "" dask-python python3
    jobs "" timeout 300 wrapper "" preload "" require-gpu 0 verbose 0
  }
  while {[llength $words]} {
    set words [lassign $words word]
    if {$word eq "--help"} { puts $::usage; exit 0 }
    if {![regexp {^--(.+)} $word -> name] || ![info exists option($name)]} {
      refuse "Unknown option: $word\n$::usage"
    }
    if {$name in {require-gpu verbose}} {
      set option($name) 1
      continue
    }
    if {![llength $words]} { refuse "$word needs a value." }
    set words [lassign $words value]
    if {$value ne ""} { set option($name) $value }
  }
  if {$option(extension) eq ""} { refuse $::usage }
  if {$option(jobs) eq ""} { set option(jobs) [exec nproc] }
  foreach name {jobs timeout} {
    if {![regexp {^[1-9]\d*$} $option($name)]} { refuse "--$name needs a number above 0." }
  }
}

# Passes run in other folders. Links stay as they are: a Python environment is found through one.
proc find_program {name} {
  set path [lindex [auto_execok $name] 0]
  expr {$path eq "" ? "" : [file join [pwd] $path]}
}

# A name with no folder is left for the system's loader to find.
proc find_library {name} { expr {[string match */* $name] ? [file join [pwd] $name] : $name} }

# What all passes share. The user's own settings of the extension would change the answers.
proc prepare_environment {} {
  global env option
  foreach name [array names env PARQUET_GPU_*] {
    if {$name ni {PARQUET_GPU_GPU PARQUET_GPU_POOL}} { unset env($name) }
  }
  # A checker sees an overrun only where each buffer is an allocation of its own.
  if {"$option(preload)$option(wrapper)" ne "" && ![info exists env(PARQUET_GPU_POOL)]} {
    set env(PARQUET_GPU_POOL) off
  }
  set env(PQ_TEST_COMMAND) [file dirname [file normalize $option(extension)]]/parquet-gpu
  # No test may reach AWS, whatever URL it names. Those of S3 set an endpoint of their own.
  set env(AWS_ENDPOINT_URL_S3) http://127.0.0.1:1
  set env(AWS_EC2_METADATA_DISABLED) true
  set env(PQ_TEST_WRAPPED) [expr {$option(wrapper) ne ""}]
  set env(PQ_TEST_PYTHON) [find_program $option(python)]
  if {$env(PQ_TEST_PYTHON) eq ""} { refuse "$option(python) was not found." }
  set env(PQ_TEST_DASK_PYTHON) [find_program $option(dask-python)]
  set env(PQ_TEST_LIBRARIES) [lmap name $option(libraries) {find_library $name}]
  set env(PQ_TEST_TOO_OLD_LIBRARY) [find_library $option(too-old-library)]
  set env(PQ_TEST_SHELLS) [lsearch -all -inline -not [lmap s $option(shells) {find_program $s}] ""]
}

proc testfixture_command {wrapper args} {
  set preload [expr {$::option(preload) eq "" ? "" : [list LD_PRELOAD=$::option(preload)]}]
  list timeout -k 10 $::option(timeout) env {*}$preload {*}$wrapper [info nameofexecutable] {*}$args
}

proc choose_backends {} {
  global option
  set backends $option(backends)
  if {$backends eq ""} {
    set backends [expr {$option(sim-extension) eq "" ? "cpu gpu" : "cpu sim gpu"}]
  }
  foreach backend $backends {
    if {$backend ni {cpu sim gpu}} { refuse "Unknown back end: $backend. Choose cpu, sim or gpu." }
  }
  if {"sim" in $backends && $option(sim-extension) eq ""} { refuse "There is no sim back end here." }
  if {"gpu" ni $backends} {
    if {$option(require-gpu)} { refuse "A GPU is required, but gpu is not among the back ends." }
    return $backends
  }

  set probe [testfixture_command {} $::tools/probe-gpu.tcl [file normalize $option(extension)]]
  if {[catch {exec -ignorestderr {*}$probe} answer]} {
    fail "gpu" "the extension could not be asked for a GPU: $answer"
  } elseif {[lindex $answer 0] ne ""} {
    puts "GPU: [lindex $answer 0]"
    if {$option(require-gpu) && [catch {exec -ignorestderr $option(python) -c {import cupy}}]} {
      fail "gpu" "$option(python) has no CuPy, without which some tests would be skipped"
    }
    return $backends
  } elseif {$option(require-gpu)} {
    fail "gpu" "no GPU was found: [lindex $answer 1]"
  } else {
    puts "Skipped the gpu back end: [lindex $answer 1]"
    incr ::total(skipped)
  }
  lsearch -all -inline -not $backends gpu
}

# Each pass is a back end and a file. Those on the stand-in are the slowest, and so start first.
proc choose_passes {backends} {
  global option
  set files [concat $option(programs) [lsort [glob -nocomplain -dir [file dirname $::tools] *.test]]]
  set chosen {}
  foreach pattern $option(tests) {
    set pattern [regsub {\.test$} [file tail $pattern] ""]
    set matches [lmap file $files {
      if {![string match $pattern [file rootname [file tail $file]]]} continue
      file normalize $file
    }]
    if {![llength $matches]} { refuse "No test is named $pattern." }
    foreach file $matches { dict set chosen $file 1 }
  }
  set passes {}
  foreach backend {sim gpu cpu} {
    if {$backend ni $backends} continue
    foreach file [dict keys $chosen] {
      if {$backend eq "sim" || [file extension $file] eq ".test"} { lappend passes $backend $file }
    }
  }
  return $passes
}

proc fail {name reason {count 1}} {
  puts "FAILED $name: $reason"
  incr ::total(failed) $count
  lappend ::failures $name
}

proc start_pass {backend file} {
  global env option
  set folder $::scratch/[file tail $file]-$backend
  file mkdir $folder
  set env(PQ_TEST_BACKEND) $backend
  set env(PQ_TEST_EXTENSION) \
      [file normalize $option([expr {$backend eq "sim" ? "sim-extension" : "extension"}])]
  if {[file extension $file] eq ".test"} {
    set command [testfixture_command $option(wrapper) $file]
  } else {
    set command [list timeout -k 10 $option(timeout) $file]
  }
  # The output goes to a file, so that a process left behind cannot hold the pipe open.
  set pipe [open |[list sh -c {cd "$0" && "$@" < /dev/null > log 2>&1} $folder {*}$command 2>@1]]
  fileevent $pipe readable [list end_pass $pipe $backend $file $folder [clock milliseconds]]
  incr ::running
}

proc end_pass {pipe backend file folder started} {
  global total option
  read $pipe
  set status 0
  if {[catch {close $pipe} - details]} { set status [lindex [dict get $details -errorcode] 2] }
  set channel [open $folder/log]
  set log [read $channel]
  close $channel

  set name "[file rootname [file tail $file]] ($backend)"
  set count {passed 0 failed 0 skipped 0 gpu_pages 0}
  set finished [regexp -line {^Result: (passed \d+ failed \d+ skipped \d+ gpu_pages \d+)$} $log \
      -> count]
  dict with count {}
  incr total(passed) $passed
  incr total(skipped) $skipped
  incr total(gpu_pages,$backend) $gpu_pages

  if {$status eq "124"} {
    set problem "still running after $option(timeout) seconds"
  } elseif {![string is digit $status] || $status > 128} {
    set problem "ended by a signal (status $status)"
  } elseif {!$finished} {
    set problem "stopped before finish_test (status $status)"
  } elseif {$failed} {
    set problem "$failed of [expr {$passed + $failed}] tests"
  } elseif {$status} {
    set problem "a leak or a checker's finding (status $status)"
  } else {
    set problem ""
  }

  if {$option(verbose)} {
    puts $log
  } elseif {$problem ne ""} {
    if {[excerpt $log] ne ""} { puts [excerpt $log] }
  } else {
    foreach line [regexp -all -inline -line {^Skipped .*$} $log] { puts "  $line" }
  }
  if {$problem ne ""} {
    fail $name $problem [expr {max(1, $failed)}]
  } else {
    set seconds [expr {([clock milliseconds] - $started) / 1000.0}]
    if {$passed} { puts [format "%-32s %5d ok %6.1f s" $name $passed $seconds] }
    catch {file delete -force $folder}
  }
  incr ::running -1
}

# A failed pass's output, less the tests that passed and testfixture's closing statistics.
proc excerpt {log} {
  set noise [join {
    {\.\.\. Ok$} {^$} ^Result: {^SQLite 2} {errors out of} {^All memory} {^Memory used}
    {^Allocation count} ^Page-cache {^Maximum memory} {^Current memory} {^Number of malloc}
  } |]
  set lines [lsearch -all -inline -not -regexp [split $log \n] $noise]
  if {[llength $lines] > 120} { set lines [lreplace $lines 80 end-40 ...] }
  join [lmap line $lines {string range "  $line" 0 1000}] \n
}

proc bgerror {message} { refuse $::errorInfo }

parse_options $argv
prepare_environment
array set total {passed 0 failed 0 skipped 0}
set failures {}
set running 0
set passes [choose_passes [choose_backends]]
set scratch [exec mktemp -d -t parquet_gpu-test.XXXXXX]

foreach {backend file} $passes {
  while {$running >= $option(jobs)} { vwait running }
  start_pass $backend $file
}
while {$running} { vwait running }

foreach {backend where} {sim "the kernel stand-in" gpu "the GPU"} {
  if {[info exists total(gpu_pages,$backend)]} {
    puts "Pages seen decoded on $where: $total(gpu_pages,$backend)"
  }
}
if {!$total(passed) && !$total(failed)} { fail "all" "no test ran" }
if {[llength $failures]} { puts "Failed: [join $failures {, }]" }
if {[catch {file delete $scratch}]} { puts "Logs and scratch files are in $scratch" }
puts "$total(passed) passed, $total(failed) failed, $total(skipped) skipped"
exit [expr {$total(failed) > 0}]

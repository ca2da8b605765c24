# Runs the tests of a Python module of test/cases, or of one of its classes, as tests of our own.
proc run_unittests {module {class ""} {prefix ""}} {
  set outcomes [python [string map [list MODULE $module] {
    import sys, unittest, MODULE
    loader = unittest.defaultTestLoader
    suites = loader.loadTestsFromModule(MODULE)
    if sys.argv[1]:
        suites = loader.loadTestsFromNames(sys.argv[1:], MODULE)
    names = [test.id() for suite in suites for test in suite]
    result = suites.run(unittest.TestResult())
    outcomes = dict.fromkeys(names, "ok") | {test.id(): f"skip {why}" for test, why in result.skipped}
    outcomes |= {test.id(): text for test, text in result.errors + result.failures}
    for name, outcome in outcomes.items():
        print(name.split()[0].partition(".")[2] or name.split()[0], outcome.encode().hex())
  }] $class]
  foreach {name outcome} $outcomes {
    set ::outcome [binary decode hex $outcome]
    if {[regexp {^skip (.*)} $::outcome -> reason]} {
      skip_test $prefix$name $reason
    } else {
      do_test $prefix$name { set ::outcome } ok
    }
  }
}

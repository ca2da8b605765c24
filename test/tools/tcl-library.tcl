# testfixture starts without Tcl's script library, which has min(), max() and `clock format`.
if {[info exists ::env(TCL_LIBRARY)]} {
  set ::tcl_library $::env(TCL_LIBRARY)
} else {
  set ::tcl_library [::tcl::pkgconfig get scriptdir,runtime]
}
source $::tcl_library/init.tcl

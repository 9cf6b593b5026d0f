// Package startup puts off the first garbage collection. Other packages' inits
// allocate enough to cause one, which is a quarter of what a hook costs. It imports
// next to nothing, so that it is initialized before them.
package startup

import "runtime/debug"

var usual = debug.SetGCPercent(400)

// End gives the collector back its usual pace.
func End() { debug.SetGCPercent(usual) }

// Package proof lets a candidate prove that a holder on the same host is dead.
//
// A claim keeps a flock on a file of its own for as long as work may run under
// it. The kernel drops the lock when the last process that has the file open is
// gone, so whoever finds the file and can lock it has proof. A missing file proves
// nothing: the holder may be on another host.
package proof

import "os"

// Release removes the file that Hold returned, which may be nil.
func Release(file *os.File) {
	if file != nil {
		// A file that stays behind is swept up later, and proves only what is true.
		_ = os.Remove(file.Name())
		_ = file.Close()
	}
}

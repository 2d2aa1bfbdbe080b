// Package manual holds the code of the README and the docs, so that it is compiled
// and, where it needs no server, run. A test checks that every Go block in those
// pages stands here.
package manual

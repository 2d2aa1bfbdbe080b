// Package conformance holds the simulator's models of client-go to the real
// electors. Each generation's real elector and its model meet the same scripted
// faults, and must send the same requests and work at the same times.
package conformance

// Package carry is what a machine needs of the process around it: calls to its stores,
// a timer, proof of death, terms, counters and a log. An Elector and a group of shards
// both run on it. It decides nothing.
package carry

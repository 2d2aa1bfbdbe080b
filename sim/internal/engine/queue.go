package engine

import (
	"slices"
	"time"
)

// task is something that happens at one instant.
type task interface{ run() }

type taskFunc func()

func (f taskFunc) run() { f() }

type entry struct {
	at time.Duration
	// order breaks ties, so that a seed decides everything.
	order uint64
	task  task
}

func (e *entry) before(o *entry) bool { return e.at < o.at || e.at == o.at && e.order < o.order }

// queue is a binary heap. container/heap would allocate for every entry.
type queue struct {
	entries []entry
	pushed  uint64
}

func (q *queue) push(at time.Duration, t task) {
	q.pushed++
	q.insert(entry{at, q.pushed, t})
}

func (q *queue) insert(added entry) {
	q.entries = append(q.entries, added)
	i := len(q.entries) - 1
	for ; i > 0 && added.before(&q.entries[(i-1)/2]); i = (i - 1) / 2 {
		q.entries[i] = q.entries[(i-1)/2]
	}
	q.entries[i] = added
}

func (q *queue) remove(moot func(task) bool) {
	kept := slices.DeleteFunc(q.entries, func(e entry) bool { return moot(e.task) })
	q.entries = kept[:0]
	for _, e := range kept {
		q.insert(e)
	}
}

func (q *queue) pop() entry {
	n := len(q.entries) - 1
	first, last := q.entries[0], q.entries[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && q.entries[child+1].before(&q.entries[child]) {
			child++
		}
		if !q.entries[child].before(&last) {
			break
		}
		q.entries[i], i = q.entries[child], child
	}
	q.entries[i] = last
	q.entries = q.entries[:n]
	return first
}

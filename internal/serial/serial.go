// Package serial hands work from code that must not wait to code that may.
package serial

import "sync"

// Queue runs jobs in order, from a goroutine that exists only while there are some.
type Queue struct {
	mu      sync.Mutex
	jobs    []func()
	running bool
}

// Add never blocks. If limit jobs are waiting it drops the oldest, and says so.
func (q *Queue) Add(limit int, job func()) (dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.running {
		q.running = true
		go q.run(job)
		return false
	}
	if dropped = len(q.jobs) >= limit; dropped {
		q.pop()
	}
	q.jobs = append(q.jobs, job)
	return dropped
}

func (q *Queue) run(job func()) {
	for ; job != nil; job = q.next() {
		job()
	}
}

func (q *Queue) next() func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.jobs) == 0 {
		q.jobs, q.running = nil, false
		return nil
	}
	return q.pop()
}

func (q *Queue) pop() (job func()) {
	job, q.jobs[0], q.jobs = q.jobs[0], nil, q.jobs[1:]
	return job
}

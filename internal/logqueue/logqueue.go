// Package logqueue stands between code that must not wait and a log that may block,
// as one does on a full pipe.
package logqueue

import (
	"sync"
	"time"
)

// Queue writes lines in order, from a goroutine that runs only while there are some.
// When it is full it drops the oldest.
type Queue struct {
	mu      sync.Mutex
	lines   []func()
	dropped int
	// idle is closed when the goroutine ends, and nil while there is none.
	idle chan struct{}
}

// Logger is where a Queue reports the lines that it dropped.
type Logger interface {
	Warn(msg string, keysAndValues ...any)
}

const (
	maxLines  = 256
	flushTime = time.Second
)

// Add queues a function that writes one line to logger's destination.
func (q *Queue) Add(logger Logger, write func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == maxLines {
		q.lines = q.lines[1:]
		q.dropped++
	}
	q.lines = append(q.lines, write)
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.drain(logger)
	}
}

func (q *Queue) drain(logger Logger) {
	for {
		q.mu.Lock()
		lines, dropped := q.lines, q.dropped
		q.lines, q.dropped = nil, 0
		if len(lines) == 0 {
			close(q.idle)
			q.idle = nil
			q.mu.Unlock()
			return
		}
		q.mu.Unlock()

		if dropped > 0 {
			logger.Warn("the logger fell behind, and lines were dropped", "lines", dropped)
		}
		for _, write := range lines {
			write()
		}
	}
}

// Flush waits for the queue to be written, unless the log is stuck.
func (q *Queue) Flush() {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(flushTime):
		}
	}
}

// Package logqueue stands between code that must not wait and a log that may block,
// as one does on a full pipe.
package logqueue

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/leasehold/leasehold/internal/serial"
)

// Queue writes lines in order. When it is full it drops the oldest.
type Queue struct {
	lines   serial.Queue
	dropped atomic.Int64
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
	full := q.lines.Add(maxLines, func() {
		if dropped := q.dropped.Swap(0); dropped > 0 {
			logger.Warn("the logger fell behind, and lines were dropped", "lines", int(dropped))
		}
		write()
	})
	if full {
		q.dropped.Add(1)
	}
}

// Flush waits for the lines so far to be written, unless the log is stuck.
func (q *Queue) Flush() {
	written := make(chan struct{})
	q.lines.Add(math.MaxInt, func() { close(written) })
	select {
	case <-written:
	case <-time.After(flushTime):
	}
}

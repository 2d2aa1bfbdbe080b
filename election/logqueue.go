package election

import (
	"sync"
	"time"
)

type logLevel func(Logger, string, ...any)

type logLine struct {
	level   logLevel
	msg     string
	details []any
}

// logQueue stands between the election and a logger that may block, as one does on
// a full pipe. Its goroutine runs only while there is something to write.
type logQueue struct {
	logger Logger

	mu      sync.Mutex
	lines   []logLine
	dropped int
	// idle is closed when the goroutine ends, and nil while there is none.
	idle chan struct{}
}

const (
	maxQueuedLines = 256
	flushTime      = time.Second
)

func (q *logQueue) add(level logLevel, msg string, details ...any) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == maxQueuedLines {
		q.lines = q.lines[1:]
		q.dropped++
	}
	q.lines = append(q.lines, logLine{level, msg, details})
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.drain()
	}
}

func (q *logQueue) drain() {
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
			q.logger.Warn("the logger fell behind, and lines were dropped", "lines", dropped)
		}
		for _, line := range lines {
			line.level(q.logger, line.msg, line.details...)
		}
	}
}

// flush waits for the queue to be written, unless the logger is stuck.
func (q *logQueue) flush() {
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

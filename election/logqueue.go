package election

import "github.com/leasehold/leasehold/internal/logqueue"

type logLevel func(Logger, string, ...any)

// logQueue keeps a logger that blocks from holding up the election.
type logQueue struct {
	logger Logger
	lines  logqueue.Queue
}

func (q *logQueue) add(level logLevel, msg string, details ...any) {
	q.lines.Add(q.logger, func() { level(q.logger, msg, details...) })
}

func (q *logQueue) flush() { q.lines.Flush() }

package main

import (
	"bytes"
	"io"
	"log"
	"os"

	"google.golang.org/grpc/grpclog"

	"github.com/leasehold/leasehold/internal/logqueue"
)

// queuedWriter never blocks, so that no line can hold up the election, the command's
// supervision or the exit.
type queuedWriter struct {
	to io.Writer
	// direct logs to the same place, without the queue.
	direct logqueue.Logger
	queue  logqueue.Queue
}

func (w *queuedWriter) Write(p []byte) (int, error) {
	line := bytes.Clone(p)
	w.queue.Add(w.direct, func() { _, _ = w.to.Write(line) })
	return len(p), nil
}

// captureStderr takes in what libraries and credential plugins write to standard
// error by themselves. The command still gets the real one, by its number.
func (w *queuedWriter) captureStderr() error {
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(w, output) }() // The pipe is never closed.
	os.Stderr = input
	// These two kept the old value.
	log.SetOutput(w)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, w))
	return nil
}

package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/leasehold/leasehold/test/rig/proc"
)

// Forever is a delay that outlasts any run.
const Forever = 100 * 365 * 24 * time.Hour

type chunk struct {
	data []byte
	err  error
	due  time.Time
}

// delayedCopy passes what it reads from src to deliver, each chunk delay() after
// it was read, and in order. Reading goes on meanwhile, so delays overlap as on
// a long wire. The end of src is delayed too. The caller must then close src.
func delayedCopy(ctx context.Context, src io.Reader, delay func() time.Duration, deliver func([]byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wire := make(chan chunk, 256)
	go func() {
		buffer := make([]byte, 8<<10)
		for {
			n, err := src.Read(buffer)
			select {
			case wire <- chunk{bytes.Clone(buffer[:n]), err, time.Now().Add(delay())}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case c := <-wire:
			if !proc.Sleep(ctx, time.Until(c.due)) {
				return ctx.Err()
			}
			if err := deliver(c.data); err != nil || errors.Is(c.err, io.EOF) {
				return err
			}
			if c.err != nil {
				return c.err
			}
		}
	}
}

package carry

import (
	"context"
	"errors"

	"github.com/leasehold/leasehold/election/driver"
)

// Subscriber is a driver.Watcher that needs no goroutine while it waits, which is a
// quarter of an election's memory.
type Subscriber interface {
	// Subscribe is Watch, but may return early. The watch's last act is to call ended.
	Subscribe(ctx context.Context, deliver func(driver.Observation), ended func(error))
}

// Await is the Watch of a Subscriber.
func Await(ctx context.Context, s Subscriber, deliver func(driver.Observation)) error {
	result := make(chan error, 1)
	s.Subscribe(ctx, deliver, func(err error) { result <- err })
	return <-result
}

func subscribe(ctx context.Context, conn driver.Conn, deliver func(driver.Observation), ended func(error)) {
	switch conn := conn.(type) {
	case Subscriber:
		conn.Subscribe(ctx, deliver, ended)
	case driver.Watcher:
		ended(conn.Watch(ctx, deliver))
	default:
		ended(errors.ErrUnsupported)
	}
}

package election

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/carry"
)

// announceTime bounds an announcement, and so how long it can hold up the end of Run.
const announceTime = 2 * time.Second

func (r *run) announce(leading bool) {
	for i, store := range r.stores {
		announcer, ok := store.(driver.Announcer)
		if !ok {
			continue
		}
		last := r.machine.Store(i).Seen
		r.calls.Go(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, announceTime)
			defer cancel()
			if err := announcer.Announce(ctx, *last, r.cfg.Identity, leading); err != nil {
				r.log.Add(carry.Logger.Warn, "could not announce the change of leader", "lock", r.names[i], "error", carry.ErrorText(err))
			}
		})
	}
}

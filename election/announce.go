package election

import (
	"context"
	"time"

	"github.com/leasehold/leasehold/election/driver"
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
		r.calls.running.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.calls.ctx), announceTime)
			defer cancel()
			if err := announcer.Announce(ctx, *last, r.cfg.Identity, leading); err != nil {
				r.log.add(Logger.Warn, "could not announce the change of leader", "lock", r.names[i], "error", errorText(err))
			}
		})
	}
}

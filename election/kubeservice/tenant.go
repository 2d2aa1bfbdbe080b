package kubeservice

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/kube"
	"github.com/leasehold/leasehold/internal/printable"
)

const (
	checkPeriod = 2 * time.Second
	// The time for one check doubles while it runs out.
	leastTimeout, greatestTimeout = 5 * time.Second, time.Minute
	clearTimeout                  = 3 * time.Second
	// serviceAge is how long the Service's ports are taken to stay as they are.
	serviceAge = 30 * time.Second
	// maxYield bounds the wait for a greater token to prove bogus, in a term without an end.
	maxYield = time.Minute
	// swaps is how often in a row a write may find that the slice has changed.
	swaps = 4
)

// tenant is one term's hold on the slice.
type tenant struct {
	*Service
	term    *election.Term
	session *kube.Session

	service     *service
	serviceRead time.Time
	// rival is a greater token that was found in the slice, and is left there until yieldUntil.
	rival      uint64
	yieldUntil time.Time
}

func (t *tenant) run(ctx context.Context) {
	t.session = kube.Open(t.transport)
	defer func() { t.session.Close() }()
	t.hold(ctx)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clearTimeout)
	defer cancel()
	if err := swap(ctx, t.clear); err != nil {
		t.logger.Warn("could not clear the Service, which may point here until the next leader starts", "service", t.title(), "error", printable.Text(err.Error()))
	}
}

func (t *tenant) hold(ctx context.Context) {
	timeout, told := leastTimeout, ""
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := swap(limited, t.point)
		if limited.Err() != nil {
			timeout = min(2*timeout, greatestTimeout)
		}
		cancel()
		switch {
		case ctx.Err() != nil || !t.term.Valid():
			return
		case err == nil && told != "pointing":
			told = "pointing"
			t.logger.Info("the Service points here", "service", t.title(), "address", t.address.String())
		case err != nil:
			if cause := printable.Text(err.Error()); cause != told {
				told = cause
				t.logger.Error("can't point the Service here; leading on, and trying again", "service", t.title(), "error", cause)
			}
			// The connection may be dead, which only a new one cures.
			t.session.Close()
			t.session, t.service = kube.Open(t.transport), nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(checkPeriod):
		}
	}
}

// swap repeats a read and a write while another writer gets between them.
func swap(ctx context.Context, try func(context.Context) error) (err error) {
	for range swaps {
		if err = try(ctx); !kube.HasCode(err, http.StatusConflict) {
			break
		}
	}
	return err
}

var errTermOver = errors.New("the term is over")

func (t *tenant) point(ctx context.Context) (err error) {
	if t.service == nil || time.Since(t.serviceRead) > serviceAge {
		if t.service, err = t.readService(ctx); err != nil {
			return err
		}
		t.serviceRead = time.Now()
	}
	stored, err := t.readSlice(ctx)
	if err == nil && stored == nil {
		// Nothing can fence a create, so it names nobody.
		stored, err = t.createSlice(ctx)
	}
	if err != nil {
		return err
	}
	wanted, err := t.pointing(stored)
	switch {
	case err != nil || wanted.equal(stored):
		return err
	// The term outlasted the read, so any write of a successor comes after that, and fails ours.
	case !t.term.Valid():
		return errTermOver
	case t.yieldsTo(stored.token()):
		return fmt.Errorf("its EndpointSlice has the token %d, which is greater than this term's %d; unless there is a new leader, "+
			"it was edited, or another election uses this Service", stored.token(), t.term.Token())
	}
	return t.updateSlice(ctx, wanted)
}

// yieldsTo takes a greater token for a successor's, until this term has outlasted
// what was left of it then, which that of a deposed leader can't.
func (t *tenant) yieldsTo(token uint64) bool {
	if token <= t.term.Token() {
		return false
	}
	if token != t.rival {
		t.rival, t.yieldUntil = token, time.Now().Add(min(t.term.Left(), maxYield))
	}
	return time.Now().Before(t.yieldUntil)
}

// clear always changes a slice that is ours to clear, which fails any write of this term that is still on its way.
func (t *tenant) clear(ctx context.Context) error {
	stored, err := t.readSlice(ctx)
	if err != nil || stored == nil {
		return err
	}
	// An edit may have taken a successor's token away.
	if token := stored.token(); token > t.term.Token() || token == 0 && stored.namesAnother(t.address.Addr()) {
		return nil
	}
	return t.updateSlice(ctx, stored.cleared(t.term.Token()))
}

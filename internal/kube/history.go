package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

// maxReplays bounds the chase after the start of a history that keeps moving.
const maxReplays = 6

// LookBack replays the server's history of the object. Only its refusal to go
// further back says where that history starts.
func (c *conn) LookBack(ctx context.Context, claimed driver.Observation) (driver.Past, error) {
	var from, lastStart uint64 = 1, 0
	for range maxReplays {
		past, err := c.replay(ctx, from, &claimed)
		status := tooOld(err)
		if status == nil {
			return past, err
		}
		var start uint64
		if _, unreadable := fmt.Sscanf(status.Message, "too old resource version: %d (%d)", new(uint64), &start); unreadable != nil {
			return driver.Past{}, fmt.Errorf("the server doesn't say where its history starts (%w): %w", errors.ErrUnsupported, err)
		}
		// On a busy server the start moves while we ask, so aim ahead of it.
		if from = start; lastStart != 0 {
			from += 2 * (start - min(lastStart, start))
		}
		if lastStart = start; from >= claimed.Revision {
			break
		}
	}
	return driver.Past{}, errors.New("the server's history doesn't reach back to the claim")
}

func (c *conn) replay(ctx context.Context, from uint64, claimed *driver.Observation) (driver.Past, error) {
	var past driver.Past
	var started, complete bool
	query := url.Values{"fieldSelector": {"metadata.name=" + c.store.name}, "resourceVersion": {strconv.FormatUint(from, 10)}}
	err := c.events(ctx, query, c.store.parse, func(kind string, object *kuberecord.Object) bool {
		record := object.Record()
		if complete = record.Holder == claimed.Holder && record.Seq == claimed.Seq; complete {
			return false
		}
		// An object that was made empty is no lock yet, but a change that opens the
		// history may be the one that wiped a record.
		if record.State != driver.Absent || kind == "DELETED" || kind == "MODIFIED" && !started {
			past.Note(&record)
		}
		started = true
		return true
	})
	if err == nil && !complete {
		err = errors.New("the server's history ended before the claim")
	}
	return past, err
}

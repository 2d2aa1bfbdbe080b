package etcd

import (
	"context"
	"errors"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
)

// LookBack replays the revisions of the lock's keys that have yet to be compacted.
func (c *conn) LookBack(ctx context.Context, claimed driver.Observation) (past driver.Past, err error) {
	for from := int64(1); from != 0 && err == nil; {
		if uint64(from) > claimed.Revision {
			return past, errors.New("etcd's history has been compacted past the claim")
		}
		from, err = c.replay(ctx, from, &claimed, &past)
	}
	if err != nil {
		return past, c.explain(watching, err)
	}
	return past, nil
}

// replay notes the states from a revision up to the claim. If that revision has been
// compacted, it returns the one to start from instead.
func (c *conn) replay(ctx context.Context, from int64, claimed *driver.Observation, past *driver.Past) (compacted int64, err error) {
	w, err := c.subscribe(ctx, &pb.WatchCreateRequest{StartRevision: from, PrevKv: true})
	if err != nil {
		return 0, err
	}
	defer c.unsubscribe(w)
	for {
		response, err := w.receive(ctx)
		if compacted = response.GetCompactRevision(); compacted != 0 {
			return compacted, nil
		} else if err != nil {
			return 0, err
		}
		for _, event := range response.Events {
			switch key := string(event.Kv.Key); {
			case key == c.keys.record && event.Type == mvccpb.Event_DELETE:
				record := etcdrecord.Parse(event.PrevKv.GetValue())
				past.Note(&record)
			case key == c.keys.record:
				// Any earlier record ends in a deletion, which has its last state.
				if record := etcdrecord.Parse(event.Kv.Value); record.Holder == claimed.Holder && record.Seq == claimed.Seq {
					return 0, nil
				}
			case key == c.keys.alive, c.keys.maySession(key):
				past.Note(&driver.Record{})
			}
		}
	}
}

// maySession reports whether key is named like that of a candidate of the
// concurrency package. A deletion doesn't say which lease it had.
func (k keys) maySession(key string) bool {
	id, ok := strings.CutPrefix(key, k.sessions)
	return ok && id != "" && len(id) <= 16 && strings.Trim(id, "0123456789abcdef") == ""
}

package etcd

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// snapshot is a lock's keys at one revision.
type snapshot struct {
	keys     *keys
	revision int64
	// These are nil if missing.
	record, alive, request, guard *mvccpb.KeyValue
	// sessions are the candidates of the concurrency package, by key.
	sessions map[string]*mvccpb.KeyValue
	// neighbour is set once any other key with a lease was seen among them.
	neighbour bool
}

// snapshotOf reads the reply to a transaction that ended with keys.reads.
func snapshotOf(k *keys, header *pb.ResponseHeader, responses []*pb.ResponseOp) (*snapshot, error) {
	s := &snapshot{keys: k, revision: header.GetRevision()}
	for _, response := range responses {
		read := response.GetResponseRange()
		if read.GetMore() {
			return nil, fmt.Errorf("the prefix %q holds %d keys, and only %d can be searched for candidates of etcd's concurrency package; %s",
				k.sessions, read.Count, maxSessions, renameAdvice)
		}
		for _, kv := range read.GetKvs() {
			s.set(string(kv.Key), kv)
		}
	}
	return s, nil
}

// set notes a key's value, nil if it was deleted, and reports whether that
// concerns the lock.
func (s *snapshot) set(key string, kv *mvccpb.KeyValue) bool {
	switch {
	case key == s.keys.record:
		s.record = kv
	case key == s.keys.alive:
		s.alive = kv
	case key == s.keys.request:
		s.request = kv
	case key == s.keys.guard:
		s.guard = kv
	case kv.GetLease() != 0 && key == s.keys.sessions+strconv.FormatInt(kv.Lease, 16):
		if s.sessions == nil {
			s.sessions = map[string]*mvccpb.KeyValue{}
		}
		s.sessions[key] = kv
	case s.sessions[key] != nil:
		delete(s.sessions, key)
	default:
		s.neighbour = s.neighbour || kv.GetLease() != 0 && strings.HasPrefix(key, s.keys.sessions)
		return false
	}
	return true
}

// leaseOf returns the lease on which the alive key vouches for claim, or zero.
func (s *snapshot) leaseOf(claim driver.Claim) int64 {
	if string(s.alive.GetValue()) != claim.Holder {
		return 0
	}
	return s.alive.GetLease()
}

// guards reports whether the guard key names holder and is on lease.
func (s *snapshot) guards(holder string, lease int64) bool {
	return s.guard.GetLease() == lease && string(s.guard.GetValue()) == holder
}

// voucher returns the lease that makes the lock Alive, or zero.
func (s *snapshot) voucher() int64 { return cmp.Or(s.rival(), s.alive).GetLease() }

// rival is the session that holds the lock, or nil. Sessions behind the guard key of the
// record's holder only wait. Behind any other guard key they are about to lead.
func (s *snapshot) rival() *mvccpb.KeyValue {
	if len(s.sessions) == 0 {
		return nil
	}
	oldest := slices.MinFunc(slices.Collect(maps.Values(s.sessions)), func(a, b *mvccpb.KeyValue) int {
		return cmp.Or(cmp.Compare(a.CreateRevision, b.CreateRevision), cmp.Compare(a.Lease, b.Lease))
	})
	if etcdrules.Waits(oldest.CreateRevision, s.guard.GetCreateRevision()) && bytes.HasPrefix(s.record.GetValue(), etcdrecord.HeldPrefix(string(s.guard.Value))) {
		return nil
	}
	return oldest
}

func (s *snapshot) observation() driver.Observation {
	record, origin := driver.Record{State: driver.Absent}, ""
	if s.record != nil {
		record, origin = etcdrecord.Parse(s.record.Value), strconv.FormatInt(s.record.CreateRevision, 10)
	}
	seen := etcdrules.Observe(&record, s.alive.GetLease())
	if s.request != nil && json.Unmarshal(s.request.Value, &seen.Request) != nil {
		seen.Request = nil
	}
	seen.Revision, seen.Origin, seen.Object = uint64(s.revision), origin, s.pack()
	return seen
}

// findings is the first byte of Observation.Object. The request's revision and the record's
// bytes follow.
type findings byte

const (
	foundRecord findings = 1 << iota
	foundSession
	foundNeighbour
	foundWaiter
)

func (s *snapshot) pack() []byte {
	var found findings
	if s.record != nil {
		found |= foundRecord
	}
	if s.rival() != nil {
		found |= foundSession
	} else if len(s.sessions) > 0 {
		found |= foundWaiter
	}
	if s.neighbour || s.guard != nil {
		found |= foundNeighbour
	}
	return append(binary.AppendVarint([]byte{byte(found)}, s.request.GetModRevision()), s.record.GetValue()...)
}

func unpack(object []byte) (found findings, asked int64, record []byte) {
	if len(object) == 0 {
		return 0, 0, nil
	}
	asked, size := binary.Varint(object[1:])
	return findings(object[0]), asked, object[1+size:]
}

// lastObject lets the sights of a steady lock, several of which are kept, have one copy of the record.
type lastObject struct{ atomic.Pointer[[]byte] }

// share returns the bytes of object, which is s packed, and has s use them too.
func (l *lastObject) share(s *snapshot, object []byte) []byte {
	last := l.Load()
	if last == nil || !bytes.Equal(*last, object) {
		last = new(object)
		l.Store(last)
	}
	if s.record != nil {
		_, _, s.record.Value = unpack(*last)
	}
	return *last
}

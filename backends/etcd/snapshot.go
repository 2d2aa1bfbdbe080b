package etcd

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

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
	// record, alive and request are nil if missing.
	record, alive, request *mvccpb.KeyValue
	// sessions are the candidates of the concurrency package, by key.
	sessions map[string]*mvccpb.KeyValue
	// neighbour is set once any other key with a lease was seen among them.
	neighbour bool
}

// snapshotOf reads the reply to a transaction that ended with keys.reads.
func snapshotOf(k *keys, reply *pb.TxnResponse) (*snapshot, error) {
	s := &snapshot{keys: k, revision: reply.GetHeader().GetRevision(), sessions: map[string]*mvccpb.KeyValue{}}
	for _, response := range reply.Responses {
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
	case kv.GetLease() != 0 && key == s.keys.sessions+strconv.FormatInt(kv.Lease, 16):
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

// voucher returns the lease that makes the lock Alive, or zero.
func (s *snapshot) voucher() int64 {
	if len(s.sessions) > 0 {
		return s.oldestSession().Lease
	}
	return s.alive.GetLease()
}

func (s *snapshot) oldestSession() *mvccpb.KeyValue {
	return slices.MinFunc(slices.Collect(maps.Values(s.sessions)), func(a, b *mvccpb.KeyValue) int {
		return cmp.Or(cmp.Compare(a.CreateRevision, b.CreateRevision), cmp.Compare(a.Lease, b.Lease))
	})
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
)

func (s *snapshot) pack() []byte {
	var found findings
	if s.record != nil {
		found |= foundRecord
	}
	if len(s.sessions) > 0 {
		found |= foundSession
	}
	if s.neighbour {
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

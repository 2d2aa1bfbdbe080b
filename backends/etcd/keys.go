package etcd

import (
	"crypto/rand"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/etcdrecord"
	"github.com/leasehold/leasehold/internal/etcdrules"
)

// maxSessions bounds the keys under name+"/", which every call reads.
const maxSessions = 10_000

// keys names a lock's keys, and makes the parts of transactions on them.
type keys struct {
	name, record, alive, request string
	// sessions is the prefix that the concurrency package uses, up to end.
	sessions, end string
	// guard is among the sessions, so that they queue behind it. It isn't named like
	// one, or earlier versions of this package would take it for their rival.
	guard string
}

func keysOf(name string) keys {
	return keys{
		name: name, record: name + ".record", alive: name + ".alive", request: name + ".request",
		sessions: name + "/", end: clientv3.GetPrefixRangeEnd(name + "/"), guard: name + "/leasehold",
	}
}

const readsPerLock = 4

// reads fetches all that an observation is made of.
func (k keys) reads() []*pb.RequestOp {
	read := func(r *pb.RangeRequest) *pb.RequestOp {
		return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: r}}
	}
	return []*pb.RequestOp{
		read(&pb.RangeRequest{Key: []byte(k.record)}),
		read(&pb.RangeRequest{Key: []byte(k.alive)}),
		read(&pb.RangeRequest{Key: []byte(k.request)}),
		read(&pb.RangeRequest{Key: []byte(k.sessions), RangeEnd: []byte(k.end), Limit: maxSessions}),
	}
}

// effects stores t in bytes that the record has never had.
func (k keys) effects(t *etcdrules.Txn, lease int64) []*pb.RequestOp {
	encode := etcdrecord.Held
	if t.Effect == etcdrules.Free {
		encode = etcdrecord.Released
	}
	ops := []*pb.RequestOp{put(k.record, encode(t.Write, t.Transitions, rand.Text()), 0)}
	switch t.Effect {
	case etcdrules.Bump:
		return ops
	case etcdrules.Take:
		ops = append(ops, remove(k.request))
	case etcdrules.Vouch:
		return append(ops, put(k.alive, []byte(t.Holder), lease))
	}
	return append(ops, remove(k.alive))
}

func (k keys) compare(test etcdrules.Test, t *etcdrules.Txn) (all []*pb.Compare) {
	if test&etcdrules.Unchanged != 0 {
		all = k.stillAs(t.Basis)
	}
	if test&etcdrules.NotAlive != 0 {
		all = append(all, noLease(k.alive, "", pb.Compare_EQUAL))
	}
	if test&etcdrules.Held != 0 {
		all = append(all, k.heldBy(t.Holder)...)
	}
	if test&etcdrules.OnTerms != 0 {
		all = append(all, k.recordStartsWith(string(etcdrecord.TermsPrefix(t.Claim)))...)
	}
	if test&etcdrules.OnBasisTerms != 0 {
		all = append(all, k.recordStartsWith(string(etcdrecord.TermsPrefix(t.BasisTerms())))...)
	}
	if test&etcdrules.Vouched != 0 {
		all = append(all, value(k.alive, pb.Compare_EQUAL, t.Holder), noLease(k.alive, "", pb.Compare_NOT_EQUAL))
	}
	return all
}

func (k keys) heldBy(holder string) []*pb.Compare {
	return k.recordStartsWith(string(etcdrecord.HeldPrefix(holder)))
}

func (k keys) recordStartsWith(prefix string) []*pb.Compare {
	return []*pb.Compare{
		value(k.record, pb.Compare_GREATER, prefix),
		value(k.record, pb.Compare_LESS, clientv3.GetPrefixRangeEnd(prefix)),
	}
}

// stillAs holds while the record is as basis found it, and no session has appeared.
func (k keys) stillAs(basis *driver.Observation) []*pb.Compare {
	found, _, record := unpack(basis.Object)
	conditions := []*pb.Compare{createdBefore(k.record, "", 1)}
	if found&foundRecord != 0 {
		conditions[0] = value(k.record, pb.Compare_EQUAL, string(record))
	}
	if found&foundWaiter != 0 {
		// They wait only for as long as the guard key is there.
		conditions = append(conditions, value(k.guard, pb.Compare_EQUAL, basis.Holder))
	}
	if found&(foundNeighbour|foundWaiter) != 0 {
		// A comparison can't tell a session from a neighbour, such as the alive
		// key of the lock name+"/x". But no session held the lock at the basis.
		return append(conditions, createdBefore(k.sessions, k.end, int64(basis.Revision)+1))
	}
	return append(conditions, noLease(k.sessions, k.end, pb.Compare_EQUAL))
}

// stillAsked holds while the holder and the request are as basis found them.
func (k keys) stillAsked(basis *driver.Observation) []*pb.Compare {
	_, asked, _ := unpack(basis.Object)
	return append(k.compare(etcdrules.SameHolder(basis)), modifiedAt(k.request, asked))
}

// value never holds for a missing key.
func value(key string, is pb.Compare_CompareResult, operand string) *pb.Compare {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_VALUE, Result: is, TargetUnion: &pb.Compare_Value{Value: []byte(operand)}}
}

// noLease compares the lease of each key with none, which is also a missing key's.
func noLease(key, end string, is pb.Compare_CompareResult) *pb.Compare {
	return &pb.Compare{Key: []byte(key), RangeEnd: []byte(end), Target: pb.Compare_LEASE, Result: is, TargetUnion: &pb.Compare_Lease{}}
}

// createdBefore counts a missing key as created at revision 0.
func createdBefore(key, end string, revision int64) *pb.Compare {
	return &pb.Compare{
		Key: []byte(key), RangeEnd: []byte(end), Target: pb.Compare_CREATE, Result: pb.Compare_LESS,
		TargetUnion: &pb.Compare_CreateRevision{CreateRevision: revision},
	}
}

// modifiedAt counts a missing key as modified at revision 0.
func modifiedAt(key string, revision int64) *pb.Compare {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_MOD, Result: pb.Compare_EQUAL, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}

func nested(txn *pb.TxnRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

func put(key string, value []byte, lease int64) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(key), Value: value, Lease: lease}}}
}

func remove(key string) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(key)}}}
}

package etcd

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

const (
	// batchSize fills a transaction up to etcd's default --max-txn-ops.
	batchSize = 128 / readsPerLock
	// gatherFor is the longest that a read waits for company.
	gatherFor = 30 * time.Millisecond
)

// batch is one transaction that reads several locks. It is sent only after the last of
// them has joined, so it is as linearizable for each as a read of its own.
type batch struct {
	// These are guarded by pool.mu.
	reads   []*pb.RequestOp
	waiting int

	full, done chan struct{}
	cancel     context.CancelFunc
	// reply is nil if the transaction failed.
	reply *pb.TxnResponse
}

// readTogether reads the lock along with others of the pool. It returns nil if there are
// none, or if that failed. The caller then asks on its own, and so gets an error that is its own.
func (c *conn) readTogether(ctx context.Context, patience time.Duration) *snapshot {
	if c.failing.Load() {
		return nil
	}
	b, at := c.joinBatch(min(patience, gatherFor))
	if b == nil {
		return nil
	}
	select {
	case <-b.done:
	case <-ctx.Done():
		c.locked(func() {
			if b.waiting--; b.waiting == 0 {
				c.client.seal(b)
				b.cancel()
			}
		})
		return nil
	}
	if len(b.reply.GetResponses()) < at+readsPerLock {
		return nil
	}
	s, _ := snapshotOf(&c.keys, b.reply.Header, b.reply.Responses[at:at+readsPerLock])
	return s
}

func (c *conn) joinBatch(patience time.Duration) (b *batch, at int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stores < 2 {
		return nil, 0
	}
	if b = c.client.batch; b == nil {
		ctx, cancel := context.WithCancel(c.crew.ctx)
		b = &batch{full: make(chan struct{}), done: make(chan struct{}), cancel: cancel}
		c.client.batch = b
		c.crew.Go(func() { c.send(ctx, b, patience) })
	}
	at = len(b.reads)
	b.reads = append(b.reads, c.keys.reads()...)
	if b.waiting++; len(b.reads) == batchSize*readsPerLock {
		c.client.seal(b)
	}
	return b, at
}

func (c *conn) send(ctx context.Context, b *batch, patience time.Duration) {
	defer close(b.done)
	defer b.cancel()
	select {
	case <-b.full:
	case <-time.After(patience):
		c.locked(func() { c.client.seal(b) })
	}
	if reply, err := c.client.txn(ctx, &pb.TxnRequest{Success: b.reads}); err == nil {
		b.reply = reply
		c.client.answered.Store(int64(c.now()))
	}
}

// seal lets nobody else join b. The caller holds pool.mu.
func (c *sharedClient) seal(b *batch) {
	if c.batch == b {
		c.batch = nil
		close(b.full)
	}
}

package shards

import (
	"context"
	"fmt"
	"time"

	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/internal/carry"
	"github.com/leasehold/leasehold/internal/machine/group"
)

// job is the work of one term of one shard.
type job struct {
	shard   int
	term    *carry.Term
	opening opening
	// result is set before the job is sent to run.returned.
	result error

	// The rest belongs to the loop. tenure is nil once the term has ended.
	tenure   chan struct{}
	cancel   context.CancelCauseFunc
	returned bool
}

var errMoving = fmt.Errorf("shards: the shard is moving to another replica: %w", context.Canceled)

func (r *run) startWork(n *group.Notice, deadline time.Duration) {
	j, s := &job{shard: n.Shard, tenure: make(chan struct{})}, &r.slots[n.Shard]
	j.term = carry.NewTerm(r.ctx, r.alarm, n.Token, deadline, r.proofs.File(n.ClaimID), j.tenure)
	var ctx context.Context
	ctx, j.cancel = context.WithCancelCause(j.term.Context())
	r.jobs[j.shard] = j
	r.terms++
	r.counters.TermBegan()
	s.job.Store(j)
	r.working.Add(1)
	go carry.RunWork(func() {
		if gate := s.gate.Load(); gate != nil {
			j.opening.open(gate, j.term)
		}
		// The process may have been paused since the term began.
		if j.term.Left() > 0 {
			j.result = r.work(ctx, j.shard, (*election.Term)(j.term))
		}
	}, func() {
		j.opening.close()
		s.job.Store(nil)
		r.returned <- j
		r.working.Done()
	})
}

func (r *run) drain(j *job) {
	if r.shuttingDown {
		j.cancel(context.Cause(r.ctx))
	} else {
		j.cancel(errMoving)
	}
}

// endTerm takes a nil cause for a term that wasn't lost.
func (r *run) endTerm(j *job, cause error) {
	if j.tenure != nil {
		j.term.End(cause)
		close(j.tenure)
		j.tenure = nil
		r.terms--
	}
	r.forgetIfOver(j)
}

func (r *run) forgetIfOver(j *job) {
	if j.returned && j.tenure == nil {
		delete(r.jobs, j.shard)
	}
}

// extendTerms reports false if any has already been seen to be over.
func (r *run) extendTerms(deadline time.Duration) bool {
	if deadline != 0 && int64(deadline) != r.deadline.Load() {
		for _, j := range r.jobs {
			if j.tenure != nil && !j.term.Extend(deadline) {
				return false
			}
		}
	}
	r.deadline.Store(int64(deadline))
	return true
}

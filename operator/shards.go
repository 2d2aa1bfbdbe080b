package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/leasehold/leasehold/election/shards"
	"github.com/leasehold/leasehold/internal/machine/group"
)

const (
	// defaultShards must never change: releases with different counts can't work side by side.
	defaultShards = 256
	// longestSyncWait is short of a controller's own patience, since the leader may have to
	// install what that one watches.
	longestSyncWait = 30 * time.Second
)

// WithShards sets the number of shards, which is 256 by default, and lets sharded controllers
// be added after Start. A replica whose count isn't the others' stands by until they have left.
func WithShards(count int) Option {
	return func(s *settings) error {
		s.shards = count
		return group.CheckCount(count)
	}
}

// NewShardedController is NewGatedController for a controller that reconciles on every replica.
// A request belongs to a shard by its namespace and name, and a shard to one replica at a time,
// which begins by reconciling all of it.
//
// The manager's lock then names a group of shards, and the owner of the first is the leader.
func NewShardedController(mgr manager.Manager) *Builder {
	return newBuilder(mgr, true)
}

// useShards makes the manager join a group in place of the election.
func (m *electedManager) useShards() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.group != nil || !m.electing:
		return nil
	case m.started:
		return errors.New("operator: the manager was started without shards; add a sharded controller before Start, or pass WithShards")
	}
	if m.group, err = shards.New(m.lock, len(m.posts), m.config); err != nil {
		return fmt.Errorf("operator: %w", err)
	}
	return nil
}

// awaitCaches keeps a new replica from taking shards that it can't work on yet.
func (m *electedManager) awaitCaches(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestSyncWait)
	defer cancel()
	for _, c := range m.gatedControllers() {
		select {
		case <-c.synced:
		case <-ctx.Done():
		}
	}
}

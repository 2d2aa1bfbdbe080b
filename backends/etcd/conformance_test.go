package etcd_test

import (
	"fmt"
	"regexp"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/locktest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	locktest.TestStore(t, func(t *testing.T) locktest.Subject {
		s := siteOn(t, shared)
		network := s.relay(shared.Members[0].Addr)
		do := func(op clientv3.Op) error {
			_, err := s.admin.Do(s.ctx, op)
			return err
		}
		return locktest.Subject{
			Store:      s.lock(shared.Config(network.Addr())).Stores()[0],
			Delete:     func() error { return do(clientv3.OpDelete(s.name+".", clientv3.WithPrefix())) },
			Blank:      func() error { s.edit(`"holder":"[^"]*"`, `"holder":""`); return nil },
			Usurp:      func(holder string) error { s.edit(`"holder":"[^"]*"`, fmt.Sprintf(`"holder":%q`, holder)); return nil },
			Garble:     func(text string) error { return do(clientv3.OpPut(s.name+".record", text)) },
			Edit:       func() error { return do(clientv3.OpPut(s.name+".note", "ask the billing team")) },
			Disconnect: func() error { network.Reset(); return nil },
			Stall:      func() error { network.Cut(); return nil },
			Waive:      []locktest.Hook{locktest.Wipe},
		}
	})
}

// edit changes the record as a person would, with get and put.
func (s *site) edit(pattern, replacement string) {
	value := s.do(clientv3.OpGet(s.name + ".record")).Get().Kvs[0].Value
	s.do(clientv3.OpPut(s.name+".record", regexp.MustCompile(pattern).ReplaceAllString(string(value), replacement)))
}

package kube

import (
	"bytes"
	"sync"

	"github.com/leasehold/leasehold/internal/kuberecord"
)

// parser remembers a lock's last object. Each one comes as a reply, as a watch event
// and as the basis of the next write, and parsing is most of what a renewal costs.
type parser struct {
	mu   sync.Mutex
	data []byte
	last *kuberecord.Object
}

// parse doesn't keep data. Its result is shared, and must not be changed.
func (s *store) parse(data []byte) (*kuberecord.Object, error) {
	p := &s.parser
	p.mu.Lock()
	defer p.mu.Unlock()
	if data = bytes.TrimSpace(data); p.last != nil && bytes.Equal(data, p.data) {
		return p.last, nil
	}
	data = bytes.Clone(data)
	object, err := s.kind.Parse(data)
	if err == nil {
		p.data, p.last = data, object
	}
	return object, err
}

// likelyName finds a name where the API server puts it. It is only a hint at whose parser to use.
func likelyName(object []byte) []byte {
	_, rest, _ := bytes.Cut(object, []byte(`"metadata":{"name":"`))
	name, _, _ := bytes.Cut(rest, []byte(`"`))
	return name
}

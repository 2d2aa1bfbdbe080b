package locktest

import (
	"context"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
)

// counted is a KV of one key, whose Tag is a count of writes unless it is sound.
type counted struct {
	sound bool
	mu    sync.Mutex
	data  []byte
	count int
}

func (c *counted) version() driver.Version {
	if c.sound || c.count == 0 {
		return driver.Version{Tag: string(c.data)}
	}
	return driver.Version{Tag: strconv.Itoa(c.count)}
}

func (c *counted) Read(context.Context, string) ([]byte, driver.Version, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.data, c.version(), nil
}

func (c *counted) Write(_ context.Context, _, tag string, data []byte) (driver.Version, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tag != c.version().Tag {
		return driver.Version{}, driver.ErrConflict
	}
	c.data, c.count = data, c.count+1
	return c.version(), nil
}

func TestVersionsThatRecurFail(t *testing.T) {
	for _, check := range []string{"VersionsOutliveDeletion", "VersionsOutliveRestore"} {
		for _, sound := range []bool{false, true} {
			c := &counted{sound: sound}
			backup := func() (func() error, error) {
				data, count := c.data, c.count
				return func() error { c.data, c.count = data, count; return nil }, nil
			}
			empty, _ := backup()
			failures := failuresOf(t, check, Subject{Store: driver.FromKV("counted", "x", c).Stores()[0], Delete: empty, Backup: backup})
			require.Equal(t, sound, len(failures) == 0, "%s: %v", check, failures)
		}
	}
}

package shards_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/shards"
)

func (r *replica) askOwner(t *testing.T, query string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	r.OwnerHandler().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/owner?"+query, nil))
	return reply
}

func TestAReplicaThatIsCutOffNamesNoOtherOwner(t *testing.T) {
	for name, cut := range map[string]func(*memory.Lock){
		"silent": (*memory.Lock).Hang, "refused": func(l *memory.Lock) { l.Fail(errors.New("refused")) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, 2, func(t *testing.T, c *crew) {
				a, _ := c.join("a"), c.join("b")
				pass(time.Minute)
				assert.WithinDuration(t, time.Now(), a.Status().AsOf, 3*time.Second)
				cutAt := time.Now()
				cut(a.client)
				pass(5 * time.Second)

				_, err := a.Owner(1)
				require.ErrorIs(t, err, shards.ErrCutOff)
				reply := a.askOwner(t, "shard=1")
				assert.Equal(t, http.StatusServiceUnavailable, reply.Code)
				assert.Contains(t, reply.Body.String(), "cut off")
				status := a.Status()
				assert.True(t, status.CutOff)
				assert.Empty(t, status.Replicas[1].Address)
				assert.False(t, status.AsOf.After(cutAt))

				own, err := a.Owner(0)
				require.NoError(t, err, "its own term is still valid")
				assert.True(t, own.Self)
				pass(window)
				_, err = a.Owner(0)
				require.ErrorIs(t, err, shards.ErrCutOff)

				a.client.Heal()
				pass(5 * time.Second)
				owner, err := a.Owner(1)
				require.NoError(t, err)
				assert.Equal(t, c.turn(1).owner.Status().Identity+":80", owner.Address)
				assert.True(t, owner.AsOf.After(cutAt))
			})
		})
	}
}

func TestNoOwnerIsNamedWhileNobodyMayWork(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, c *crew) {
		a, _ := c.join("a"), c.join("b")
		record := c.record().Record
		record.Data += "x"
		c.overwrite(record)
		pass(lease / 2)
		_, err := a.Owner(1)
		require.ErrorContains(t, err, "the table of shards is new")
		a.stop()
		pass(lease)
		_, err = a.Owner(1)
		assert.ErrorContains(t, err, "Run is not running")
	})
}

func TestTheOwnerHandlerTakesAShardOrAKey(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, c *crew) {
		a, _ := c.join("a"), c.join("b")
		assert.Regexp(t, `^{"shard":1,"identity":"b","address":"b:80","asOf":"2000-[^"]+"}\n$`, a.askOwner(t, "shard=1").Body.String())
		assert.Equal(t, a.askOwner(t, fmt.Sprint("shard=", a.Of("a&b"))).Body, a.askOwner(t, "key=a%26b").Body)
		for _, query := range []string{"", "shard=2", "shard=-1", "shard=one", "shard=1&key=a"} {
			assert.Equal(t, http.StatusBadRequest, a.askOwner(t, query).Code, query)
		}
	})
}

func TestAGroupRefusesAPriority(t *testing.T) {
	_, err := shards.New(memory.New("billing"), 2, election.Config{Priority: -1})
	assert.ErrorContains(t, err, "Priority (-1) has no meaning in a group")
}

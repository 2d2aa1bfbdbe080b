package kube_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

func ownedBy(apiVersion, kind string) object {
	return object{"metadata": object{"ownerReferences": []object{{"apiVersion": apiVersion, "kind": kind, "name": "old-0", "uid": "1"}}}}
}

func TestLeaderForLifeHoldsWhileItsObjectExists(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		p := newPlace(t, kind)
		require.NoError(t, p.create(ownedBy("v1", "Pod")))
		seen := get(t, p.dial(full.Config()))
		require.Equal(t, driver.Held, seen.State)
		assert.True(t, seen.Alive)
		assert.False(t, seen.Native)

		c := campaign(t, p.lock(full.Config()), "a", brief)
		c.awaitLog("holder=pod/old-0")
		assert.Empty(t, c.terms)
		require.NoError(t, p.delete())
		c.awaitTerm()
	})
}

func TestLeaseOfAPodThatNeverExpiresIsForLife(t *testing.T) {
	t.Parallel()
	p, content := newPlace(t, kuberecord.Lease), ownedBy("v1", "Pod")
	content["spec"] = object{"holderIdentity": "old"}
	require.NoError(t, p.create(content))
	conn := p.dial(full.Config())
	assert.True(t, get(t, conn).Alive)

	require.NoError(t, p.edit(object{"spec": object{"leaseDurationSeconds": 15}}))
	seen := get(t, conn)
	assert.False(t, seen.Alive)
	assert.Equal(t, "old", seen.Holder)
}

func TestOtherOwnedLocksAreNotForLife(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kuberecord.Kind) {
		for apiVersion, owner := range map[string]string{"apps/v1": "Deployment", "example.com/v1": "Pod"} {
			p := newPlace(t, kind)
			require.NoError(t, p.create(ownedBy(apiVersion, owner)))
			assert.Equal(t, driver.Absent, get(t, p.dial(full.Config())).State)
		}

		p, holder := newPlace(t, kind), newClaim()
		conn := p.dial(full.Config(), lease.WithOwner(metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "a", UID: "1"}))
		held := holder.acquire(t, conn)
		assert.True(t, held.Native && !held.Alive)
		released, err := conn.Release(t.Context(), held, holder.write(false))
		require.NoError(t, err)
		assert.Equal(t, driver.Released, released.State)

		require.NoError(t, p.edit(object{"metadata": object{"annotations": nil}, "spec": nil}))
		assert.Equal(t, driver.Absent, get(t, conn).State, "our own lock, wiped")
	})
}

func TestLargeConfigMapOfMarkup(t *testing.T) {
	t.Parallel()
	p := newPlace(t, kuberecord.ConfigMap)
	const escapeAsText = `\u003c \\u003c \<`
	piece := strings.Repeat("<a>&</a>", 40_000) + escapeAsText
	require.NoError(t, p.create(object{}))
	data := object{}
	for _, key := range []string{"a", "b", "c"} { // The test's own client escapes markup.
		data[key] = piece
		require.NoError(t, p.edit(object{"data": object{key: piece}}))
	}
	conn, holder := p.dial(full.Config()), newClaim()
	held := holder.acquire(t, conn)
	for _, overlap := range []bool{false, true} {
		var err error
		held, err = conn.Renew(t.Context(), held, holder.write(overlap))
		require.NoError(t, err)
	}
	assert.True(t, reflect.DeepEqual(data, p.read()["data"]), "the data is kept")
}

package spec_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/sim/internal/spec"
)

func FuzzReleaseIsReadBackAsItIsPrinted(f *testing.F) {
	for _, seed := range []string{
		"leasehold:leases", "client-go-v0.23:configmapsleases@60s/40s/2s", " client-go:configmaps@ 1m ",
		"leasehold:lease/shop/billing+etcd//locks/a@//1s", "leasehold:etcd/a@b@15s", "client-go-v0.:", "leasehold:+@/",
		"leasehold+gate:leases+etcd@5s///2m", "client-go+gate:leases", "controller-runtime-v0.9@1m",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		release, err := spec.ParseRelease(text)
		if err != nil {
			return
		}
		again, err := spec.ParseRelease(release.String())
		require.NoError(t, err)
		require.Equal(t, release.String(), again.String())
	})
}

//go:build linux

package main

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/test/rig/testenv"
)

func TestTransferWaitsForTheDrain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	a, _ := s.pair(endless, "drain")
	other := s.candidate("c", endless, "obey")
	other.says("standing by")

	s.run(1, "transfer --to b --timeout 30s --wait 1ms"+billing).says("a still holds .* once its work has returned")
	s.run(1, "transfer --to c"+billing).says("already being handed to b")
	transfer := s.start("transfer --to b" + billing)
	transfer.says("b is ready")
	s.noted("a draining")
	s.write("drained", "")
	transfer.exits(0)
	transfer.says("b now holds lease/")
	a.exits(exitLost)
	s.handedOver()

	s.run(0, "transfer --to b"+billing).says("b holds .* already")
	s.run(0, "transfer --timeout 30s"+billing).says("c now holds")
}

func TestTransferThatCannotHappenCostsNoTerm(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.run(1, "transfer"+billing).says("nobody holds")
	a := s.lead("a", billing)
	s.run(1, "transfer --timeout 1s"+billing).says("no other replica answered, so a keeps")
	s.run(1, "transfer --timeout 1s --to b"+billing).says("no replica named b answered")
	interrupted := s.start("transfer --timeout 1h --to b" + billing)
	request := func() string {
		var lease struct {
			Metadata struct{ Annotations map[string]string }
		}
		s.do(http.MethodGet, "leases", "billing", nil, &lease)
		return lease.Metadata.Annotations["leasehold/request"]
	}
	await(t, request, `"successor":"b"`)
	interrupted.signal(syscall.SIGINT)
	interrupted.exits(1)
	assert.Empty(t, request())

	reader := s.as(s.user(testenv.Rules{"leases": {"get", "watch"}}).Config())
	reader.run(1, "transfer"+billing).says("can't store the request .* not allowed to update")
	s.run(2, "transfer"+billing+"--to", " ").says("--to is empty")
	s.run(2, "transfer"+billing+"--to", "a\nb").says("control characters")
	assert.NotRegexp(t, "stepping down|lost the lock", a.String())
}

func TestTransferLeavesAnotherLibrarysHolderAlone(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.plantLease("stock\x1b[2J", 600)
	before := s.lease()
	refused := s.run(1, "transfer"+billing)
	refused.says("with another library")
	assert.NotContains(t, refused.String(), "\x1b")
	assert.Equal(t, before, s.lease())
}

func TestSidecarSaysNoBeforeItHandsOver(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const both = " --lock configmap/billing" + billing
	admin := s.admin()
	a := admin.start("run --identity a " + narrow + both + listen)
	a.answers("/leader", http.StatusOK)
	b := admin.start("run --identity b " + narrow + both + listen)
	b.says("standing by")

	transfer := admin.start("transfer --timeout 30s" + both)
	assert.Contains(t, a.answers("/leader", http.StatusServiceUnavailable), "not leading")
	transfer.exits(0)
	b.answers("/leader", http.StatusOK)
	admin.run(0, "transfer --timeout 30s --to a"+both)
	a.answers("/leader", http.StatusOK)
}

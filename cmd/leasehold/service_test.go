//go:build linux

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/kuberecord"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

// routes says where the example's Service leads. Nothing connects there.
func (s *shop) routes() string {
	var slice struct {
		Endpoints []struct{ Addresses []string }
		Ports     []struct{ Port int }
	}
	_ = server.Do(http.MethodGet, testenv.Path("endpointslices", s.namespace, "billing-leader-leasehold"), nil, &slice)
	return fmt.Sprint(slice.Endpoints, slice.Ports)
}

func TestExampleServiceFollowsACommandAndThenASidecar(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	manifest := example(t, "service.yaml")
	s.apply(manifest)
	command := strings.Join(commandOf(t, manifest[strings.LastIndex(manifest, "---"):])[1:], " ")

	a := s.start(strings.Replace(command, "$(POD_IP)", "192.0.2.1", 1), "sleep", "600")
	await(t, s.routes, regexp.QuoteMeta("[{[192.0.2.1]}] [{8080}]"))
	b := s.start("run --address 192.0.2.2:9090 --service " + s.namespace + "/billing-leader " + endless + billing)
	b.says("standing by")
	a.Stop(patience)
	await(t, s.routes, regexp.QuoteMeta("[{[192.0.2.2]}] [{9090}]"))
	b.Stop(patience)
	assert.Equal(t, "[] [{9090}]", s.routes())
}

func TestRunNamesABadAddressOrService(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for flags, cause := range map[string]string{
		"--address :8080":                             "must name the host",
		"--priority high":                             "--priority",
		"--service billing":                           "it needs --address",
		"--service billing --address billing-0:8080":  "routes only to an IP",
		"--service a/b/c --address 192.0.2.1:8080":    "can't be the name of a Service",
		"--service Shop/b --address 192.0.2.1:8080  ": "can't be the name of a namespace",
	} {
		assert.Contains(t, s.run(exitRunFailed, "run"+billing+flags).stderr.String(), cause)
	}
	assert.Zero(t, s.lease())
}

func TestStatusShowsTheHoldersAddressAndPriority(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	leader := s.lead("a", "--address 192.0.2.1:8080 --priority -5"+billing)
	assert.Regexp(t, `RENEWING +ADDRESS +PRIORITY\n.* yes +192.0.2.1:8080 +-5\nWatched.*\na was last seen to renew lease/\S+ at \d\d:`,
		s.run(0, "status"+unhurried+billing).stdout.String())
	rows, _ := s.census(s.admin(), 0, "--observe 0 -n "+s.namespace)
	assert.Equal(t, "192.0.2.1:8080", rows["lease/billing"].Address)
	assert.Equal(t, -5, rows["lease/billing"].Priority)

	leader.Kill()
	var stored struct {
		Metadata struct{ Annotations map[string]string }
	}
	s.do(http.MethodGet, "leases", "billing", nil, &stored)
	mark := stored.Metadata.Annotations[kuberecord.MarkAnnotation]
	require.Contains(t, mark, "192.0.2.1:8080")
	s.do(http.MethodPatch, "leases", "billing", object{"metadata": object{"annotations": object{
		kuberecord.MarkAnnotation: strings.Replace(mark, "192.0.2.1:8080", "$(reboot):80", 1),
	}}}, nil)
	row := s.status("--observe 0" + billing)[0]
	assert.Empty(t, row.Address)
	assert.Equal(t, -5, row.Priority)
}

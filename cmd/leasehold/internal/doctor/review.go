package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	humanize "k8s.io/apimachinery/pkg/util/duration"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/census"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/lockspec"
	"github.com/leasehold/leasehold/internal/printable"
)

// UnseenCheck is the finding on a holder that neither renewed nor went stale.
const UnseenCheck = "unseen"

const splitCheck = "split"

// Review reports on every election of a census: what is missing from it, the faults, and then the advice.
func Review(c *census.Census) Report {
	report := Report{Observed: c.Observed, Findings: []Finding{}}
	for _, gap := range c.Gaps {
		report.Findings = append(report.Findings, Finding{Lock: gap.Locks, Check: "access", Level: Advice, Text: gap.Text, Fix: gap.Fix})
	}
	var advised []Finding
	healthy, told := 0, map[string]bool{}
	for _, e := range c.Elections {
		problems := Problems(e)
		if len(problems) == 0 {
			healthy++
		}
		// Both locks have a split, which is told once.
		problems = slices.DeleteFunc(problems, func(f Finding) bool { return f.Check == splitCheck && told[e.Namesake.Lock] })
		told[e.Lock] = true
		if slices.ContainsFunc(problems, func(f Finding) bool { return f.Level == Fault }) {
			report.Findings = append(report.Findings, problems...)
		} else {
			advised = append(advised, problems...)
		}
	}
	report.Findings, report.Summary = append(report.Findings, advised...), c.Count()
	if len(c.Elections) > 0 {
		report.Summary += fmt.Sprintf(" Healthy: %d.", healthy)
	}
	return report
}

// Problems are the findings on one election that call for something. Their fixes suit any library.
func Problems(e *census.Election) []Finding {
	n := notes{lock: e.Lock}
	n.checkPair(e)
	n.checkPulse(e)
	if e.Flaps() {
		n.find(Advice, "flapping", describeFlapping(e),
			"see whether its pods crash, or log failed renewals; if they do that, lengthen the lease, or give them more CPU")
	}
	return slices.DeleteFunc(n.findings, func(f Finding) bool { return f.Level == OK })
}

func describeFlapping(e *census.Election) string {
	if e.Changes > 1 {
		return fmt.Sprintf("the holder changed %d times while it was watched", e.Changes)
	}
	return fmt.Sprintf("the holder has changed %d times in %s", e.Transitions, humanize.HumanDuration(e.Lifetime()))
}

func kubectlDelete(lock lockspec.Lock) string {
	return printable.Text(fmt.Sprintf("kubectl delete -n %s %s %s", lock.Namespace, lock.Kind, lock.Name))
}

func (n *notes) checkPulse(e *census.Election) {
	holder := holderOf(&e.Snapshot)
	fix := "start a replica, or read the log of one that runs; if the application is gone, " + kubectlDelete(e.Spec)
	if e.Namesake != nil && e.Namesake.Pulse.Live() {
		fix = fmt.Sprintf("if the election has moved to %s for good, %s", printable.Text(e.Namesake.Lock), kubectlDelete(e.Spec))
	}
	switch {
	case e.Token == math.MaxUint64, e.Spread != nil:
		n.checkHolder(&e.Snapshot, e.Spread)
	case e.Pulse == survey.ForLife:
		n.find(Advice, "for-life", holder+" holds it for life, so nobody takes over while that Pod hangs or its node is lost",
			"move to a Lease that expires, with the Recreate strategy for that rollout; to hand over now, delete the Pod")
	case e.Pulse == survey.Stale:
		n.find(Advice, "stale", holder+" has stopped renewing, and nobody took over", fix)
	case e.Pulse == survey.Unseen && !e.Flaps():
		n.find(Advice, UnseenCheck, holder+" holds it, and was not seen to renew", observeLonger(&e.Snapshot))
	case e.State == driver.Released && !e.Flaps():
		n.find(Advice, "released", "it was released, and nobody took it", fix)
	case e.State == driver.Blanked, e.State == driver.Garbled:
		n.find(Advice, e.State.String(), "the record names no holder, and isn't a release either, so an earlier holder may still be at work",
			"find out what writes to it; a candidate waits out one lease and takes it")
	}
}

// checkPair compares a ConfigMap and a Lease of one name, which are two locks.
func (n *notes) checkPair(e *census.Election) {
	other := cmp.Or(e.Namesake, &census.Election{})
	split := survey.Split(e.Snapshot, other.Snapshot)
	switch {
	case e.NamesakeUnknown, ownsAndRenews(e, other), ownsAndRenews(other, e):
	case split != "" && e.Pulse.Live() && other.Pulse.Live():
		n.find(Fault, splitCheck, split, "stop one of them now, and upgrade by way of a release that holds both locks")
	case split != "" && (e.Pulse.Live() || other.Pulse.Live()):
		n.find(Advice, splitCheck, split, "run again with a longer --observe to be sure")
	case e.Spec.Kind == lockspec.ConfigMap && e.Pulse == survey.Renewing && !heldTogether(&e.Snapshot, &other.Snapshot):
		n.find(Advice, "upgrade", holderOf(&e.Snapshot)+" holds only a ConfigMap, so a release that holds only a Lease would lead beside it",
			"first ship a release that holds both: client-go's configmapsleases, or leasehold's multi.New")
	}
}

// ownsAndRenews reports whether one Pod holds both locks. Libraries begin an identity with the Pod's name.
func ownsAndRenews(owned, renewed *census.Election) bool {
	host, _, _ := strings.Cut(renewed.Holder, "_")
	return owned.Pulse == survey.ForLife && owned.Holder == "pod/"+host
}

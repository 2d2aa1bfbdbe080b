package chaos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/leasehold/leasehold/test/rig/fleet"
	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/worker"
)

// Report is the result of a run.
type Report struct {
	Seed      uint64
	elapsed   time.Duration
	rounds    int
	faults    map[kind]int
	elections []outcome
}

// outcome is the result of one election.
type outcome struct {
	name           string
	control, gated bool
	// restarts and leaseChanges are reported by gated workers alone.
	restarts, leaseChanges int
	transfers              int64
	// shards has a single entry for a plain election.
	shards     []evidence
	violations []error
	workers    []*fleet.Worker
	// start and end are the survivor's.
	start, end usage
}

func (o *outcome) fill(c *contest, heals []heal) {
	o.name, o.control, o.workers = c.name, c.control(), c.fleet.Workers()
	o.gated, o.restarts, o.leaseChanges = c.gated, len(c.fleet.Events(worker.Restarted)), len(c.fleet.Events(worker.Stretched))
	o.transfers = c.transfers.Load()
	o.shards, o.violations = c.judge(heals)
}

func (r *Report) total() (faults int) {
	for _, n := range r.faults {
		faults += n
	}
	return faults
}

// Err returns leasehold's violations. It is also an error if client-go had none,
// for then the checker has shown nothing.
func (r *Report) Err() error {
	var found []error
	for _, o := range r.elections {
		switch all := errors.Join(o.violations...); {
		case !o.control && all != nil:
			found = append(found, fmt.Errorf("the %s election: %w", o.name, all))
		case o.control && (!errors.Is(all, history.ErrOverlap) || !errors.Is(all, errStaleWrite)):
			found = append(found, fmt.Errorf("the checker missed the two workers or the stale write that %s is certain to have", o.name))
		}
	}
	return errors.Join(found...)
}

func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d, timings %s/%s/%s: %d faults in %d rounds and %s\n", r.Seed,
		timings.LeaseDuration, timings.RenewDeadline, timings.RetryPeriod, r.total(), r.rounds, r.elapsed.Round(time.Second))
	var counts []string
	for _, k := range append(slices.Clip(kinds), deleting) {
		counts = append(counts, fmt.Sprint(k.kind, " ", r.faults[k.kind]))
	}
	fmt.Fprintf(&text, "%s\n\n", strings.Join(counts, ", "))

	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "election\tterms\ttransfers\trestarts\tlease changes\twrites\tfenced off\ttwo workers\ttoken order\tstale accepted\tno leader\tfailed exits\tslowest recovery")
	for _, o := range r.elections {
		var terms int
		var writes []write
		for _, e := range o.shards {
			terms, writes = terms+len(e.spans), append(writes, e.writes...)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%d\t%d", o.name, terms, o.transfers, o.gateCounts(), len(writes), count(writes, func(w write) bool { return !w.accepted }))
		for _, violation := range []error{history.ErrOverlap, history.ErrTokenOrder, errStaleWrite, errNoLeader, errExit} {
			fmt.Fprintf(table, "\t%d", count(o.violations, func(err error) bool { return errors.Is(err, violation) }))
		}
		fmt.Fprintf(table, "\t%s\n", o.slowestRecovery())
	}
	fmt.Fprintln(table, "\nsurvivor\tgoroutines\tdescriptors\tlive heap, MB\tresident, MB")
	for _, o := range r.elections {
		a, b := o.start, o.end
		if a.process != b.process || b.process == "" {
			fmt.Fprintf(table, "%s\tnone\t\t\t\n", o.name)
			continue
		}
		fmt.Fprintf(table, "%s\t%d → %d\t%d → %d\t%.2f → %.2f\t%.1f → %.1f\n", o.name, a.Goroutines, b.Goroutines, a.Descriptors, b.Descriptors,
			float64(a.HeapBytes)/1e6, float64(b.HeapBytes)/1e6, float64(a.ResidentBytes)/1e6, float64(b.ResidentBytes)/1e6)
	}
	_ = table.Flush()
	return text.String()
}

func (o *outcome) gateCounts() string {
	if !o.gated {
		return "-\t-"
	}
	return fmt.Sprint(o.restarts, "\t", o.leaseChanges)
}

func (o *outcome) slowestRecovery() string {
	var waits []time.Duration
	for _, e := range o.shards {
		for _, h := range e.heals {
			span, ok := h.recovery(e.spans, e.longestLease)
			if !ok {
				return "never"
			}
			waits = append(waits, max(span.Start-h.at, 0))
		}
	}
	if len(waits) == 0 {
		return "not judged"
	}
	return fmt.Sprintf("%.1fs", slices.Max(waits).Seconds())
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// Save writes each election's history and the logs of its processes to a new
// temporary directory.
func (r *Report) Save() (dir string, err error) {
	if dir, err = os.MkdirTemp("", "leasehold-chaos-"); err != nil {
		return "", err
	}
	for _, o := range r.elections {
		var histories, logs strings.Builder
		for shard, e := range o.shards {
			if len(o.shards) > 1 {
				fmt.Fprintf(&histories, "== shard %d\n", shard)
			}
			histories.WriteString(e.spans.String())
		}
		for _, w := range o.workers {
			fmt.Fprintf(&logs, "== %s, as %s\n%s", w.Name, w.Config.Identity, w.Log())
		}
		err = errors.Join(err,
			os.WriteFile(filepath.Join(dir, o.name+".history"), []byte(histories.String()), 0o600),
			os.WriteFile(filepath.Join(dir, o.name+".log"), []byte(logs.String()), 0o600))
	}
	return dir, err
}

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/profile"
	"github.com/leasehold/leasehold/internal/timing"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

type options struct {
	measure.Plan
	sections             []string
	out                  string
	keep, publish, quick bool
	// published is the directory of REPORT.md.
	published string
}

// quickPlan is small enough for all its sections to run at once, and over in three minutes.
var quickPlan = strings.Fields("-sections footprint,simulator,events,candidates,locks,shards,latency,failover,outages,namespace " +
	"-contenders lease/leasehold,lease/client-go-tuned,etcd/leasehold,concurrency,lease/leasehold-short,client-go-v0.38 " +
	"-elections 1 -duration 80s -outages 25s -outage-trials 3 -trials 3 -candidates 3,30 -handovers 5 -locks 30 " +
	"-shards 100 -peer-shards 10 -replicas 3 -others 300 -simulated 6h")

// The limits are far above what one machine can serve.
const (
	mostElections = 10_000
	longestRun    = 365 * 24 * time.Hour
)

// parseOptions writes the usage to help if it is asked for.
func parseOptions(args []string, help io.Writer) (*options, error) {
	o := &options{published: filepath.Join(testenv.Root(), "bench")}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var defaults []error
	option := func(name, value, usage string, set func(string) error) {
		defaults = append(defaults, set(value))
		flags.Func(name, usage, set)
		flags.Lookup(name).DefValue = value
	}
	option("sections", strings.Join(sectionNames(), ","), "the `parts` to run, or none", into(&o.sections, listOf(parseSection)))
	option("contenders", "all", "backends, setups or both, such as `etcd,lease/client-go-tuned`", into(&o.Contenders, parseContenders))
	option("timings", timing.Default.String(), "`lease/renew/retry` for every library", into(&o.Timings, parseTimings))
	flags.Func("profile", "a `profile` to run in place of the built-in ones; may be repeated:\n"+strings.Join(profile.Names(), ", ")+"\nor any of "+profile.Syntax,
		func(text string) error {
			p, err := profile.Parse(text)
			if !slices.Contains(o.Profiles, p) {
				o.Profiles = append(o.Profiles, p)
			}
			return err
		})
	option("elections", "8", "`number` side by side under each profile; a quarter as many on ConfigMaps and the multi-lock, and for the gate", into(&o.Elections, parseCount))
	option("duration", "3m", "real `time` under each profile", into(&o.Duration, parseLength))
	option("sweep", "0s,2s,4s,5s,6s,7s,8s,9s,10s,11s,12s", "constant `latencies`", into(&o.Sweep, listOf(parseLatency)))
	option("steps", "3s,7s,15s,30s", "`latencies` that the gated contenders meet at once", into(&o.Steps, listOf(parseLatency)))
	option("outages", "25s,8m", "`lengths` of the outages for the gated contenders", into(&o.Outages, listOf(parseLength)))
	option("outage-trials", "10", "`number` of each outage for leasehold on a Lease; a tenth as many for the rest", into(&o.OutageTrials, parseCount))
	option("trials", "20", "`number` of each event; a quarter as many on ConfigMaps, the multi-lock and shards, and half for the gate", into(&o.Trials, parseCount))
	option("candidates", "3,100,1000", "`numbers` of candidates on one lock", into(&o.Candidates, listOf(parseCandidates)))
	option("handovers", "20", "`number` in a row among the fewest and the most candidates, and of transfers", into(&o.Handovers, parseCount))
	option("locks", "1,100,1000", "`numbers` of elections in one process", into(&o.Locks, listOf(parseCount)))
	option("shards", "1000", "`number` in leasehold's group", into(&o.Shards, parseCount))
	option("peer-shards", "100", "`number` for the peers, which need an election for each", into(&o.PeerShards, parseCount))
	option("replicas", "10", "`number` of processes that share the shards", into(&o.Replicas, parseCandidates))
	option("others", "5000", "`number` of other people's Leases in a busy namespace", into(&o.Others, parseCount))
	option("simulated", "72h", "virtual `time` of each run in the simulator", into(&o.Simulated, parseLength))
	flags.BoolVar(&o.quick, "quick", false, "answer in three minutes, with small samples that share the machine; other flags change its plan")
	flags.BoolVar(&o.Everything, "everything", false, "give every contender the frontier and the largest sizes")
	flags.StringVar(&o.out, "out", "results", "`directory` for report.md, results.json and img; relative to bench/")
	flags.BoolVar(&o.keep, "keep", false, "keep the results in -out of the sections that aren't run")
	flags.BoolVar(&o.publish, "publish", false, "also put these sections into bench/REPORT.md, which keeps its others")

	err := errors.Join(append(defaults, flags.Parse(args))...)
	if err == nil && o.quick {
		err = flags.Parse(slices.Concat(quickPlan, args))
	}
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(help)
		flags.Usage()
	} else if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	}
	if o.Profiles == nil {
		o.Profiles = profile.Builtin
	}
	return o, err
}

func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(strings.TrimSpace(text))
		return err
	}
}

// listOf reads items with commas between them, and drops repeats.
func listOf[T comparable](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (items []T, err error) {
		for word := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
			item, err := parse(strings.TrimSpace(word))
			if err != nil {
				return nil, err
			}
			if !slices.Contains(items, item) {
				items = append(items, item)
			}
		}
		return items, nil
	}
}

func parseSection(text string) (string, error) {
	if text != "none" && !slices.Contains(sectionNames(), text) {
		return "", fmt.Errorf("%q is not a section; choose from %s", text, strings.Join(sectionNames(), ", "))
	}
	return text, nil
}

func parseContenders(text string) ([]measure.Contender, error) {
	matches := func(c measure.Contender, word string) bool {
		return slices.Contains([]string{"all", c.String(), c.Setup(), string(c.Backend)}, word)
	}
	words, err := listOf(func(word string) (string, error) {
		if !slices.ContainsFunc(measure.Contenders, func(c measure.Contender) bool { return matches(c, word) }) {
			return "", fmt.Errorf("%q names no contender; choose from %v, or either half of such a name", word, measure.Contenders)
		}
		return word, nil
	})(text)
	return slices.DeleteFunc(slices.Clone(measure.Contenders), func(c measure.Contender) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return matches(c, word) })
	}), err
}

func parseTimings(text string) (timing.Timings, error) {
	t, err := timing.Parse(text)
	if err == nil && t.LeaseDuration < time.Second {
		err = fmt.Errorf("client-go can't store a lease under 1s, such as %s; lengthen it", t.LeaseDuration)
	}
	return t, err
}

func parseCount(text string) (int, error) { return parseAtLeast(1, text) }

func parseCandidates(text string) (int, error) { return parseAtLeast(2, text) }

func parseAtLeast(least int, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > mostElections {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, mostElections)
	}
	return n, nil
}

func parseLatency(text string) (time.Duration, error) {
	d, err := timing.ParseDuration(text)
	if err == nil && d > longestRun {
		err = fmt.Errorf("%s is over the limit of %s; shorten it", text, longestRun)
	}
	return d, err
}

func parseLength(text string) (time.Duration, error) {
	d, err := parseLatency(text)
	if err == nil && d < time.Second {
		err = fmt.Errorf("%q is under 1s, too short to measure anything; write it like 30s or 5m", text)
	}
	return d, err
}

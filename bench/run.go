package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/report"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

var (
	gateSections = []string{"outages", "failover", "gate", "steps"}
	sectionNames = append([]string{"latency", "sweep", "events", "candidates", "locks", "simulator", "footprint"}, gateSections...)
)

// session is one run of the command. After an error it runs no more sections.
type session struct {
	*options
	servers  *measure.Servers
	command  string
	results  *report.Results
	progress io.Writer
	err      error
}

func run(ctx context.Context, o *options, servers *measure.Servers, args []string, stdout, progress io.Writer) error {
	s := &session{options: o, servers: servers, command: "make bench", progress: progress}
	if len(args) > 0 {
		s.command += fmt.Sprintf(" ARGS=%q", strings.Join(args, " "))
	}
	if s.results, s.err = o.earlierResults(); s.err != nil {
		return s.err
	}
	section(ctx, s, "latency", &s.results.Latency, onServers((*measure.Rig).Latency))
	section(ctx, s, "sweep", &s.results.Sweep, onServers((*measure.Rig).ConstantLatency))
	section(ctx, s, "events", &s.results.Events, onServers((*measure.Rig).Events))
	section(ctx, s, "candidates", &s.results.Candidates, onServers((*measure.Rig).ManyCandidates))
	section(ctx, s, "locks", &s.results.Locks, onServers((*measure.Rig).ManyLocks))
	section(ctx, s, "simulator", &s.results.Simulator, (*measure.Rig).Simulate)
	section(ctx, s, "footprint", &s.results.Footprint, func(_ *measure.Rig, ctx context.Context) (measure.Footprint, error) {
		return measure.MeasureFootprint(ctx)
	})
	section(ctx, s, "outages", &s.results.Outages, onServers((*measure.Rig).ThroughOutages))
	section(ctx, s, "failover", &s.results.Failover, onServers((*measure.Rig).Failovers))
	section(ctx, s, "gate", &s.results.Gate, onServers((*measure.Rig).Latency))
	section(ctx, s, "steps", &s.results.Steps, onServers((*measure.Rig).LatencySteps))
	if s.err != nil {
		return s.err
	}
	if err := s.save(); err != nil {
		return err
	}
	fmt.Fprint(stdout, s.results.Markdown())
	fmt.Fprintf(progress, "report.md, results.json and the plots are in %s\n", o.out)
	if o.publish {
		return writeReport(s.results, filepath.Join(testenv.Root(), "bench"), "REPORT.md")
	}
	return nil
}

type measurement[Figures any] func(*measure.Rig, context.Context) (Figures, error)

func onServers[Figures any](take measurement[Figures]) measurement[Figures] {
	return func(rig *measure.Rig, ctx context.Context) (figures Figures, err error) {
		if err := rig.Start(); err != nil {
			return figures, err
		}
		return take(rig, ctx)
	}
}

// section saves its figures at once, so that a later failure doesn't lose them.
func section[Figures any](ctx context.Context, s *session, name string, target **report.Section[Figures], take measurement[Figures]) {
	if s.err != nil || !slices.Contains(s.sections, name) {
		return
	}
	plan, takesPart := s.Plan, measure.Contender.Ungated
	if slices.Contains(gateSections, name) {
		takesPart = measure.Contender.BesideTheGate
	}
	plan.Contenders = slices.DeleteFunc(slices.Clone(plan.Contenders), func(c measure.Contender) bool { return !takesPart(c) })
	if len(plan.Contenders) == 0 && name != "footprint" {
		fmt.Fprintf(s.progress, "%s is left out, as none of -contenders takes part in it\n", name)
		return
	}
	rig, began, ticksBefore := &measure.Rig{Plan: plan, Servers: s.servers}, time.Now(), readTicks()
	stop := s.showProgress(name, rig, began)
	figures, err := take(rig, ctx)
	stop()
	if err != nil {
		s.err = fmt.Errorf("%s: %w", name, err)
		return
	}
	*target = &report.Section[Figures]{Figures: figures, Conditions: report.Conditions{
		Command: s.command, Machine: machine(), Plan: plan, Took: time.Since(began), Busy: readTicks().busySince(ticksBefore),
	}}
	s.err = s.save()
}

func (s *session) showProgress(name string, rig *measure.Rig, began time.Time) (stop func()) {
	fmt.Fprintf(s.progress, "[%d/%d] %s\n", slices.Index(sectionNames, name)+1, len(sectionNames), name)
	var showing sync.WaitGroup
	done := make(chan struct{})
	showing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(15 * time.Second):
			}
			state := "building and starting"
			if finished, total := rig.Done.Load(), rig.Total.Load(); total > 0 {
				state = fmt.Sprintf("%d running, %d done", total-finished, finished)
			}
			fmt.Fprintf(s.progress, "      %s: %s\n", time.Since(began).Round(time.Second), state)
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}

// ticks are the processor time of the whole machine, and zero without /proc.
type ticks struct{ busy, idle float64 }

func readTicks() ticks {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return ticks{}
	}
	stat, _ := fs.Stat()
	cpu := stat.CPUTotal
	return ticks{busy: cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal, idle: cpu.Idle + cpu.Iowait}
}

func (t ticks) busySince(before ticks) float64 {
	busy, idle := t.busy-before.busy, t.idle-before.idle
	if busy == 0 {
		return 0
	}
	return busy / (busy + idle)
}

func machine() string {
	cores := fmt.Sprintf("%d cores", runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo") // the model is left out if unknown
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		cores += " of " + string(model[1])
	}
	return fmt.Sprintf("%s (%s/%s, %s)", cores, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/leasehold/leasehold/bench/internal/measure"
	"github.com/leasehold/leasehold/bench/internal/report"
)

// session is one run of the command.
type session struct {
	*options
	servers *measure.Servers
	command string

	// mu guards both, for sections that run side by side.
	mu       sync.Mutex
	results  *report.Results
	progress io.Writer
}

func run(ctx context.Context, o *options, servers *measure.Servers, args []string, stdout, progress io.Writer) (err error) {
	s := &session{options: o, servers: servers, command: commandFor(args), progress: progress}
	if s.results, err = o.earlierResults(); err != nil {
		return err
	}
	for _, stage := range o.stages() {
		if err := s.runStage(ctx, stage); err != nil {
			return err
		}
	}
	if err := s.save(); err != nil {
		return err
	}
	fmt.Fprint(stdout, s.results.Markdown())
	s.say("report.md, results.json and the plots are in %s", o.out)
	if o.publish {
		return s.publishResults()
	}
	return nil
}

// commandFor leaves out -out, which changes no figure and names a place on this machine.
func commandFor(args []string) string {
	var kept []string
	for i := 0; i < len(args); i++ {
		if name, _, joined := strings.Cut(args[i], "="); name != "-out" && name != "--out" {
			kept = append(kept, args[i])
		} else if !joined {
			i++
		}
	}
	if len(kept) == 0 {
		return "make bench"
	}
	return fmt.Sprintf("make bench ARGS=%q", strings.Join(kept, " "))
}

func (s *session) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.progress, format+"\n", args...)
}

func (s *session) runStage(ctx context.Context, lanes stage) error {
	rigs := map[string]*measure.Rig{}
	for _, lane := range lanes {
		for _, section := range lane {
			rig, err := s.prepare(section)
			if err != nil {
				return fmt.Errorf("%s: %w", section.name, err)
			}
			if rig != nil {
				rigs[section.name] = rig
			}
		}
	}
	// A failure ends only its lane: the others may be minutes into their work.
	var running errgroup.Group
	for _, lane := range lanes {
		beside := slices.DeleteFunc(slices.Sorted(maps.Keys(rigs)), func(name string) bool {
			return slices.ContainsFunc(lane, func(own section) bool { return own.name == name })
		})
		running.Go(func() error {
			for _, section := range lane {
				if rig := rigs[section.name]; rig != nil {
					if err := s.measure(ctx, section, rig, beside); err != nil {
						return fmt.Errorf("%s: %w", section.name, err)
					}
				}
			}
			return nil
		})
	}
	return running.Wait()
}

// prepare returns nil if there is nobody to measure.
func (s *session) prepare(section section) (*measure.Rig, error) {
	rig := &measure.Rig{Plan: s.Plan, Servers: s.servers}
	if section.takesPart != nil {
		rig.Contenders = slices.DeleteFunc(slices.Clone(rig.Contenders), func(c measure.Contender) bool { return !section.takesPart(c) })
		if len(rig.Contenders) == 0 {
			s.say("%s is left out, as none of -contenders takes part in it", section.name)
			return nil, nil
		}
	}
	if section.fit != nil {
		section.fit(&rig.Plan)
	}
	if !section.take.onServers {
		return rig, nil
	}
	s.say("%s: building and starting", section.name)
	return rig, rig.Start()
}

// measure saves the figures at once, so that a later failure doesn't lose them.
func (s *session) measure(ctx context.Context, section section, rig *measure.Rig, beside []string) error {
	began, ticksBefore := time.Now(), readTicks()
	stop := s.showProgress(section.name, rig, began)
	file, err := section.take.run(ctx, rig)
	stop()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	file(s.results, report.Conditions{
		Command: s.command, Machine: machine(), Plan: rig.Plan, Took: time.Since(began), Busy: readTicks().busySince(ticksBefore), Beside: beside,
	})
	return s.save()
}

func (s *session) showProgress(name string, rig *measure.Rig, began time.Time) (stop func()) {
	s.say("%s: measuring", name)
	var showing sync.WaitGroup
	done := make(chan struct{})
	showing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(15 * time.Second):
			}
			finished := rig.Done.Load()
			s.say("%s: %d running and %d done after %s", name, rig.Total.Load()-finished, finished, time.Since(began).Round(time.Second))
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

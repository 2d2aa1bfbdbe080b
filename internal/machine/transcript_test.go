package machine_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/timing"
)

var update = flag.Bool("update", false, "rewrite the decisions in testdata/*.txt")

// TestTranscripts replays the events of each file in testdata and compares the
// decisions. testdata/README.md describes the format.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			got := replay(t, string(want))
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
				return
			}
			require.Equal(t, string(want), got)
		})
	}
}

// player is the world around a machine, as far as a transcript needs one.
type player struct {
	t       *testing.T
	cfg     machine.Config
	options []string
	machine *machine.Machine
	text    strings.Builder

	now, wake, deadline time.Duration
	paused              bool
	failing             [2]bool
	revision            uint64
	requests            []*sent
	conns               []uint64
}

type sent struct {
	machine.Request
	label string
	ended bool
	// result is what the write left behind, once it has been applied.
	result *driver.Observation
}

func replay(t *testing.T, script string) string {
	p := &player{t: t, wake: machine.Never, cfg: machine.Config{Identity: "me", Timings: timing.Default, Stores: 1, Seed: 1}}
	var comments []string
	for line := range strings.Lines(script) {
		event, _, _ := strings.Cut(line, "=>")
		words := strings.Fields(event)
		switch {
		case len(words) == 0 || strings.HasPrefix(words[0], "#"):
			comments = append(comments, line)
			continue
		case words[0] == "with":
			p.configure(words[1:])
			comments = append(comments, line)
			continue
		case words[1] == "wake":
			continue
		}
		at, err := time.ParseDuration(words[0])
		require.NoError(t, err, line)
		for !p.paused && p.wake <= at {
			require.Greater(t, p.wake, p.now, "the machine spins")
			p.now = p.wake
			if decisions := p.step(machine.Event{Kind: machine.Wake}); decisions != nil {
				p.print("wake", decisions)
			}
		}
		p.text.WriteString(strings.Join(comments, ""))
		comments, p.now, p.paused = nil, at, false
		p.play(words[1:])
	}
	return p.text.String() + strings.Join(comments, "")
}

func (p *player) configure(options []string) {
	p.options = options
	p.cfg.Once, p.cfg.Gated = p.has("once"), p.has("gated")
	p.cfg.Transferable = p.has("requests")
	for _, option := range options {
		if priority, ok := strings.CutPrefix(option, "priority="); ok {
			p.cfg.Priority, _ = strconv.Atoi(priority)
		} else if n, err := strconv.Atoi(strings.TrimPrefix(option, "members=")); err == nil {
			p.cfg.Stores = n
		} else if t, err := timing.Parse(option); err == nil {
			p.cfg.Timings = t
		}
	}
}

func (p *player) has(option string) bool { return slices.Contains(p.options, option) }

func (p *player) play(words []string) {
	var event machine.Event
	switch words[0] {
	case "start":
		if p.machine != nil {
			p.cfg.Previous, p.cfg.Seed = p.machine, p.cfg.Seed+1
		}
		p.machine = machine.New(p.cfg)
	case "pause":
		p.paused = true
	case "end":
		p.print("end", nil)
		return
	case "resume":
	case "shutdown":
		event.Kind = machine.Shutdown
	case "returned":
		event.Kind = machine.WorkReturned
	case "step-down":
		event.Kind = machine.StepDown
	case "ineligible":
		event.Kind = machine.Ineligible
	case "eligible":
		event.Kind = machine.Eligible
	case "expired":
		event.Kind = machine.Expired
	default:
		event = p.answer(words)
	}
	p.print(strings.Join(words, " "), p.step(event))
}

// answer turns "ok renew#2" and the like into an event. A label without a number
// is completed in place, to the newest such request that is open.
func (p *player) answer(words []string) machine.Event {
	request := p.find(&words[1], true)
	event := machine.Event{Kind: machine.Reply, Request: request.ID}
	request.ended = words[0] != "event"
	switch words[0] {
	case "event":
		event.Kind, event.Seen = machine.WatchEvent, p.observation(words[2:])
	case "ok":
		if len(words) > 2 {
			event.Seen = p.observation(words[2:])
		} else {
			event.Seen = p.apply(request)
		}
	case "closed", "vouched":
	case "used":
		event.Past.Note(&p.observation(append([]string{"held"}, words[2:]...)).Record)
	case "conflict":
		event.Err = driver.ErrConflict
	case "error":
		event.Err = errors.New("broken")
	case "denied", "denied-optional":
		event.Err = &driver.DeniedError{Verb: request.Op.String(), Optional: words[0] != "denied"}
	case "throttled":
		pause, err := time.ParseDuration(words[2])
		require.NoError(p.t, err)
		event.Err = &driver.ThrottledError{RetryAfter: pause}
	case "dead":
		event.Proof = machine.Dead
	case "living":
		event.Proof = machine.Living
	default:
		p.t.Fatalf("unknown event %q", words[0])
	}
	return event
}

func (p *player) find(label *string, open bool) *sent {
	for _, request := range slices.Backward(p.requests) {
		if request.label == *label || request.Op.String() == *label && (!open || !request.ended) {
			*label = request.label
			return request
		}
	}
	p.t.Fatalf("no request %s after\n%s", *label, p.text.String())
	return nil
}

func (p *player) apply(request *sent) *driver.Observation {
	if request.result == nil {
		w := request.Write
		record := driver.Record{State: driver.Held, Holder: w.Holder, Native: true, Seq: w.Seq, Token: w.Token, Duration: w.Duration, MaxDuration: w.MaxDuration, Renewed: w.Time, Card: w.Card}
		if request.Op == machine.Release {
			record = driver.Record{State: driver.Released, Token: w.Token, Duration: w.Duration}
		}
		p.revision++
		request.result = &driver.Observation{Record: record, Revision: p.revision, Origin: "first"}
		if request.Op == machine.Nominate {
			request.result.Record, request.result.Request = request.Basis.Record, request.Nomination
		}
	}
	return request.result
}

var states = map[string]driver.State{
	"absent": driver.Absent, "held": driver.Held, "released": driver.Released, "blanked": driver.Blanked, "garbled": driver.Garbled,
}

func (p *player) observation(words []string) *driver.Observation {
	o := driver.Observation{Record: driver.Record{Duration: p.cfg.LeaseDuration}, Origin: "first"}
	if p.has("volunteer") {
		o.Transitions = machine.Turn(p.cfg.Identity)
	}
	state, isState := states[words[0]]
	if isState {
		o.State = state
		p.revision++
		o.Revision = p.revision
	} else {
		o = *p.apply(p.find(&words[0], false))
	}
	if o.State == driver.Absent {
		o.Origin = ""
	}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		number, _ := strconv.ParseUint(value, 10, 64)
		switch key {
		case "by":
			o.Holder, o.Native = value+"_0123456789abcdef", true
		case "by-client-go":
			o.Holder = value
		case "token":
			o.Token = number
		case "write":
			o.Seq, o.Renewed = number, time.Unix(int64(number), 0)
		case "revision":
			o.Revision = number
		case "origin":
			o.Origin = value
		case "relabelled":
			p.revision++
			o.Revision = p.revision
		case "alive":
			o.Alive = true
		case "settle":
			o.Card.Settle, _ = time.ParseDuration(value)
		case "asked", "ready", "outranks", "next":
			o.Request = &driver.Request{Token: o.Token, Stage: driver.Stage(key), Successor: value, Priority: 9, Writer: 1000 + uint64(key[0])}
		case "request":
			o.Request = p.find(&value, false).Nomination
		case "max":
			o.MaxDuration, _ = time.ParseDuration(value)
		case "lag":
			o.AliveLag, _ = time.ParseDuration(value)
		case "duration":
			o.Duration, _ = time.ParseDuration(value)
		default:
			p.t.Fatalf("unknown detail %q", word)
		}
	}
	return &o
}

func (p *player) print(event string, decisions []string) {
	line := fmt.Sprintf("%-7s %-30s", short(p.now), event)
	if decisions != nil {
		line += " => " + strings.Join(decisions, "; ")
	}
	p.text.WriteString(strings.TrimRight(line, " ") + "\n")
}

// short rounds up, so that a time can be copied into a later event.
func short(d time.Duration) string {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond).String()
}

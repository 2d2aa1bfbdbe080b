package spec

import (
	"fmt"
	"strings"
	"time"

	"github.com/leasehold/leasehold/internal/percent"
)

// Action is a kind of event.
type Action uint8

// The actions. docs/simulator.md says what each does.
const (
	Slow Action = iota
	SlowAdmission
	Queue
	Fail
	Throttle
	LoseRequests
	LoseReplies
	LateWrites
	Partition
	Deny
	SilentWatches
	DeadConnections
	Pause
	Crash
	Restart
	SlowDrain
	ClockStep
	ClockDrift
	Delete
	Blank
	Garble
	Restore
	Edit
	ExpireLease
	Rollout
	Rollback
	FailWork
	Transfer
	StepDown
	Ineligible
)

// RestartDelay is how long a container that has exited stays down.
const RestartDelay = time.Second

type action struct {
	name string
	// needs and takes are the required and the optional keys, besides at and every.
	needs, takes string
	lasts        time.Duration
}

var actions = [...]action{
	Slow:            {name: "slow", needs: "latency", takes: "for who lock share side"},
	SlowAdmission:   {name: "slow-admission", needs: "latency", takes: "for who lock"},
	Queue:           {name: "queue", needs: "latency", takes: "for who lock"},
	Fail:            {name: "fail", takes: "for who lock share"},
	Throttle:        {name: "throttle", takes: "for who lock share retry-after"},
	LoseRequests:    {name: "lose-requests", takes: "for who lock share"},
	LoseReplies:     {name: "lose-replies", takes: "for who lock share"},
	LateWrites:      {name: "late-writes", needs: "by", takes: "for who lock share"},
	Partition:       {name: "partition", takes: "for who lock"},
	Deny:            {name: "deny", needs: "verbs", takes: "for who lock"},
	SilentWatches:   {name: "silent-watches", takes: "for who lock"},
	DeadConnections: {name: "dead-connections", takes: "for who", lasts: 45 * time.Second},
	Pause:           {name: "pause", needs: "for", takes: "who"},
	Crash:           {name: "crash", takes: "for who", lasts: RestartDelay},
	Restart:         {name: "restart", takes: "who"},
	SlowDrain:       {name: "slow-drain", needs: "by", takes: "for who"},
	ClockStep:       {name: "clock-step", needs: "by", takes: "who"},
	ClockDrift:      {name: "clock-drift", needs: "rate", takes: "who"},
	Delete:          {name: "delete", takes: "lock"},
	Blank:           {name: "blank", takes: "lock"},
	Garble:          {name: "garble", takes: "lock"},
	Restore:         {name: "restore", needs: "by", takes: "lock"},
	Edit:            {name: "edit", takes: "lock"},
	ExpireLease:     {name: "expire-lease", takes: "lock"},
	FailWork:        {name: "fail-work", takes: "who"},
	Transfer:        {name: "transfer", takes: "who"},
	StepDown:        {name: "step-down", takes: "who"},
	Ineligible:      {name: "ineligible", takes: "for who"},
	Rollout:         {name: "rollout", needs: "to", takes: "who step"},
	Rollback:        {name: "rollback", takes: "who step"},
}

func (a Action) String() string { return actions[a].name }

// Lasting reports whether the action is a condition that holds for a time.
func (a Action) Lasting() bool { return a.Accepts("for") }

// HitsPods reports whether the action has a target.
func (a Action) HitsPods() bool { return a.Accepts("who") }

// Accepts reports whether an event with this action may have the key.
func (a Action) Accepts(key string) bool {
	if key == "record" {
		key = "lock"
	}
	for _, keys := range [...]string{"at do every", actions[a].needs, actions[a].takes} {
		for known := range strings.FieldsSeq(keys) {
			if known == key {
				return true
			}
		}
	}
	return false
}

// Describe says in plain words what the event does to the named pods and locks.
func (e *Event) Describe(who, lock string) string {
	requests := "requests"
	if e.Share > 0 && e.Share < 1 {
		requests = percent.Format(e.Share) + " of requests"
	}
	requests += " from " + who
	if lock = e.Part.of(lock); e.Lock != (Lock{}) || e.Part != AllRecords {
		requests += " to " + lock
	}
	text := e.sentence(who, lock, requests)
	if lasts := e.Lasts(); lasts > 0 {
		text += " for " + FormatDuration(lasts)
	}
	return text
}

func (e *Event) sentence(who, lock, requests string) string {
	by := FormatDuration(e.By.Abs())
	switch e.Do {
	case Slow:
		return requests + [...]string{" take ", " arrive late by ", " are answered late by "}[e.Side] + e.Latency.words()
	case SlowAdmission:
		return "a webhook holds up write " + requests + " by " + e.Latency.words()
	case Queue:
		return requests + " are served one after another, in " + e.Latency.words() + " each"
	case Fail:
		return requests + " fail"
	case Throttle:
		return requests + " get 429"
	case LoseRequests:
		return requests + " are lost"
	case LoseReplies:
		return "replies to " + requests + " are lost"
	case LateWrites:
		return fmt.Sprintf("%s fail, but writes are applied %s later", requests, by)
	case Partition:
		return fmt.Sprintf("%s is cut off from %s", who, lock)
	case Deny:
		return fmt.Sprintf("%s is denied %s on %s", who, strings.Join(e.Verbs.Names(), ", "), lock)
	case SilentWatches:
		return "the watches of " + who + " go silent"
	case DeadConnections:
		return "the open connections of " + who + " go silent"
	case Pause:
		return who + " is paused"
	case Crash:
		return who + " crashes and is down"
	case Restart:
		return who + " is told to restart"
	case SlowDrain:
		return fmt.Sprintf("the work of %s needs %s longer to stop", who, by)
	case ClockStep:
		return fmt.Sprintf("the wall clock of %s jumps %s %s", who, by, pick(e.By < 0, "back", "ahead"))
	case ClockDrift:
		return fmt.Sprintf("the clock of %s runs %s %s", who, percent.Format(max(e.Rate, -e.Rate)), pick(e.Rate < 0, "slow", "fast"))
	case Delete:
		return "someone deletes " + lock
	case Blank:
		return "someone clears the holder of " + lock
	case Garble:
		return "someone garbles " + lock
	case Restore:
		return fmt.Sprintf("%s is restored from a backup %s old", lock, by)
	case Edit:
		return "someone edits a label on " + lock
	case ExpireLease:
		return "etcd drops its native lease early"
	case FailWork:
		return "the work of a shard fails on " + who
	case Transfer:
		return "someone asks for a transfer to " + pick(e.Who == "", "any other pod", who)
	case StepDown:
		return who + " is told to step down"
	case Ineligible:
		return who + " is ineligible"
	case Rollout:
		return fmt.Sprintf("%s is rolled out to %s", e.To, who)
	default:
		return who + " is rolled back"
	}
}

func (l Latency) words() string {
	if l.P50 == l.P99 {
		return FormatDuration(l.P50)
	}
	return fmt.Sprintf("%s (p99 %s)", FormatDuration(l.P50), FormatDuration(l.P99))
}

func pick(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

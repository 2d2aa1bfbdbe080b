// Package profile describes how a store misbehaves, and draws the fate of each request.
package profile

import (
	"math"
	"math/rand/v2"
	"time"
)

// Profile is added to a store's own latency. The zero value adds nothing.
type Profile struct {
	Name string
	// P50 and P99 describe a log-normal latency, or a constant one if they are equal.
	P50, P99 time.Duration
	Side     Side
	// Hang and Fail are the shares of requests that get no answer, and an error.
	Hang, Fail float64
	// Service is how long the store takes over each request of an election, one after another.
	Service time.Duration
	// For and Every, if set, confine all of that to spells.
	For, Every time.Duration
}

// Side is the leg of a round trip that is slow.
type Side string

// The sides.
const (
	Both     Side = ""
	Requests Side = "requests"
	Replies  Side = "replies"
)

// Healthy adds nothing.
var Healthy = Profile{Name: "healthy"}

// Builtin are the profiles of a default run.
var Builtin = []Profile{
	Healthy,
	{Name: "lognormal-0.5s", P50: 500 * time.Millisecond, P99: 8 * time.Second},
	{Name: "lognormal-2s", P50: 2 * time.Second, P99: 20 * time.Second},
	{Name: "hang-5%", Hang: 0.05},
	{Name: "fail-30%", Fail: 0.3},
	{Name: "constant-7s", P50: 7 * time.Second, P99: 7 * time.Second},
	{Name: "overload", Service: 2500 * time.Millisecond},
	{Name: "outages", Fail: 1, For: 9 * time.Second, Every: 10 * time.Minute},
	{Name: "spells", P50: 8 * time.Second, P99: 8 * time.Second, For: 30 * time.Second, Every: 10 * time.Minute},
}

// Constant delays one side of every request by latency.
func Constant(latency time.Duration, side Side) Profile {
	return Profile{Name: latency.String(), P50: latency, P99: latency, Side: side}
}

// Random reports whether two elections can fare differently under the profile.
func (p *Profile) Random() bool { return p.P50 != p.P99 || p.Hang > 0 || p.Fail > 0 || p.Every > 0 }

// Fate is what happens to one request.
type Fate struct {
	Delay, ReplyDelay time.Duration
	Hang, Fail        bool
}

// z99 is the 99th percentile of the standard normal distribution.
var z99 = math.Sqrt2 * math.Erfinv(0.98)

// Draw picks the fate of a request that meets the profile's faults.
func (p *Profile) Draw() Fate {
	latency := p.P50
	if p.P99 != p.P50 {
		latency = time.Duration(float64(p.P50) * math.Pow(float64(p.P99)/float64(p.P50), rand.NormFloat64()/z99))
	}
	fate := Fate{Hang: rand.Float64() < p.Hang, Fail: rand.Float64() < p.Fail}
	switch p.Side {
	case Requests:
		fate.Delay = latency
	case Replies:
		fate.ReplyDelay = latency
	case Both:
		fate.Delay, fate.ReplyDelay = latency/2, latency/2
	}
	return fate
}

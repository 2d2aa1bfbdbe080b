package locktest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election/driver"
)

type (
	observation = driver.Observation
	writeFunc   = func(context.Context, observation, driver.Write) (observation, error)
)

// pliant is the memory store with every part open to replacement.
type pliant struct {
	lock  *memory.Lock
	sound driver.Conn
	wiped bool
	// longestSuffix is how much of one tells siblings apart.
	longestSuffix int

	acquire, renew, release writeFunc
	get                     func(context.Context) (observation, error)
	watch                   func(context.Context, func(observation)) error
	lookBack                func(context.Context, observation) (driver.Past, error)
	request                 func(context.Context, observation, *driver.Request) (observation, error)
	// distort changes each observation on its way out.
	distort func(*observation)
}

func newPliant() *pliant {
	lock := memory.New("test")
	c := lock.Stores()[0].Dial(false)
	return &pliant{
		lock: lock, sound: c, longestSuffix: 63, distort: func(*observation) {},
		acquire: c.Acquire, renew: c.Renew, release: c.Release, get: c.Get, watch: c.(driver.Watcher).Watch,
		lookBack: c.(driver.Historian).LookBack, request: c.(driver.Requester).Request,
	}
}

func (p *pliant) subject() Subject {
	return Subject{
		Store:  p,
		Delete: func() error { p.lock.Delete(); return nil },
		Wipe:   func() error { p.wiped = true; p.lock.Delete(); return nil },
		Stall:  func() error { p.lock.Hang(); return nil },
		Waive:  []Hook{Blank, Garble, Usurp},
	}
}

func (p *pliant) Name() string          { return "pliant" }
func (p *pliant) Dial(bool) driver.Conn { return p }
func (p *pliant) Close()                {}

func (p *pliant) Sibling(suffix string) (driver.Store, error) {
	store, err := p.lock.Stores()[0].(driver.Family).Sibling(suffix[:min(len(suffix), p.longestSuffix)])
	return renamed{store, p.Name() + "." + suffix}, err
}

type renamed struct {
	driver.Store
	name string
}

func (r renamed) Name() string { return r.name }

func (p *pliant) out(seen observation, err error) (observation, error) {
	p.distort(&seen)
	return seen, err
}

func (p *pliant) Get(ctx context.Context) (observation, error) { return p.out(p.get(ctx)) }

func (p *pliant) Acquire(ctx context.Context, basis observation, w driver.Write) (observation, error) {
	return p.out(p.acquire(ctx, basis, w))
}

func (p *pliant) Renew(ctx context.Context, basis observation, w driver.Write) (observation, error) {
	return p.out(p.renew(ctx, basis, w))
}

func (p *pliant) Release(ctx context.Context, basis observation, w driver.Write) (observation, error) {
	return p.out(p.release(ctx, basis, w))
}

func (p *pliant) Watch(ctx context.Context, deliver func(observation)) error {
	return p.watch(ctx, func(seen observation) {
		p.distort(&seen)
		deliver(seen)
	})
}

func (p *pliant) LookBack(ctx context.Context, claimed observation) (driver.Past, error) {
	return p.lookBack(ctx, claimed)
}

func (p *pliant) Request(ctx context.Context, basis observation, r *driver.Request) (observation, error) {
	return p.out(p.request(ctx, basis, r))
}

// misremember changes each answer of LookBack.
func (p *pliant) misremember(change func(*driver.Past)) {
	sound := p.lookBack
	p.lookBack = func(ctx context.Context, claimed observation) (driver.Past, error) {
		past, err := sound(ctx, claimed)
		change(&past)
		return past, err
	}
}

func (p *pliant) now() observation {
	seen, _ := p.sound.Get(context.Background())
	return seen
}

// force writes w whatever the record holds.
func (p *pliant) force(ctx context.Context, w driver.Write) (observation, error) {
	for {
		if seen, err := p.sound.Acquire(ctx, p.now(), w); !errors.Is(err, driver.ErrConflict) {
			return seen, err
		}
	}
}

// exact makes do require a current basis, except when lenient says otherwise.
func (p *pliant) exact(mu *sync.Mutex, do writeFunc, lenient func(driver.Write) (bool, error)) writeFunc {
	return func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
		mu.Lock()
		defer mu.Unlock()
		free, err := lenient(w)
		if err != nil {
			return observation{}, err
		}
		if now, err := p.sound.Get(ctx); err == nil && !free && now.Revision != basis.Revision {
			return observation{}, driver.ErrConflict
		}
		return do(ctx, basis, w)
	}
}

func (p *pliant) needBasis(lenient func(driver.Write) (bool, error)) {
	var mu sync.Mutex
	p.renew, p.release = p.exact(&mu, p.renew, lenient), p.exact(&mu, p.release, lenient)
}

// onConflict gives do a second chance.
func onConflict(do writeFunc, instead func(context.Context, driver.Write) (observation, error)) writeFunc {
	return func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
		if seen, err := do(ctx, basis, w); !errors.Is(err, driver.ErrConflict) {
			return seen, err
		}
		return instead(ctx, w)
	}
}

// variants are the ways in which a sound store may differ from the memory store.
var variants = map[string]func(*pliant){
	"plain": func(*pliant) {},
	"needs a current basis": func(p *pliant) {
		p.needBasis(func(w driver.Write) (bool, error) { return w.Overlap, nil })
	},
	"denies overlap": func(p *pliant) {
		p.needBasis(func(w driver.Write) (bool, error) {
			if w.Overlap {
				return false, &driver.DeniedError{Verb: "patch", Optional: true}
			}
			return false, nil
		})
	},
	"denies watch": func(p *pliant) {
		p.watch = func(context.Context, func(observation)) error {
			return &driver.DeniedError{Verb: "watch", Optional: true}
		}
		p.lookBack = func(ctx context.Context, _ observation) (driver.Past, error) { return driver.Past{}, p.watch(ctx, nil) }
	},
	"keeps no maximum": func(p *pliant) {
		p.distort = func(seen *observation) { seen.MaxDuration = 0 }
	},
	"vouches for its holder": func(p *pliant) {
		p.distort = func(seen *observation) { seen.Alive = seen.State == driver.Held }
		p.renew = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			seen, err := p.sound.Get(ctx)
			if err == nil && (seen.Holder != w.Holder || seen.Duration != w.Duration || w.MaxDuration != 0) {
				return p.sound.Renew(ctx, basis, w)
			}
			return seen, err
		}
	},
}

// skipRenewals vouches for the holder, and writes nothing if skip says so.
func (p *pliant) skipRenewals(skip func(basis observation, w driver.Write) bool) {
	p.distort = func(seen *observation) { seen.Alive = seen.State == driver.Held }
	p.renew = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
		if skip(basis, w) {
			return basis, nil
		}
		return p.sound.Renew(ctx, basis, w)
	}
}

func trustsBasis(p *pliant) {
	p.skipRenewals(func(basis observation, w driver.Write) bool { return basis.Duration == w.Duration })
}

// acquireRevives accepts any basis while there is no record.
func acquireRevives(p *pliant) {
	p.acquire = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
		if now := p.now(); now.State == driver.Absent {
			basis = now
		}
		return p.sound.Acquire(ctx, basis, w)
	}
}

// flaws are broken stores, each with the check that has to catch it.
var flaws = []struct {
	name, check string
	plant       func(*pliant)
}{
	{"missing record reads as released", "StartsAbsent", func(p *pliant) {
		p.distort = func(seen *observation) {
			if seen.State == driver.Absent {
				seen.State = driver.Released
			}
		}
	}},
	{"duration rounded down", "AcquireStoresClaim", func(p *pliant) {
		p.distort = func(seen *observation) { seen.Duration = seen.Duration.Truncate(time.Second) }
	}},
	{"token stored as a float", "AcquireStoresClaim", func(p *pliant) {
		p.distort = func(seen *observation) { seen.Token = uint64(float64(seen.Token)) }
	}},
	{"reads come from a cache", "AcquireStoresClaim", func(p *pliant) {
		cached := p.now()
		p.get = func(context.Context) (observation, error) { return cached, nil }
	}},
	{"acquire checks and then writes", "AcquireRace", func(p *pliant) {
		p.acquire = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			if p.now().Revision != basis.Revision {
				return observation{}, driver.ErrConflict
			}
			time.Sleep(time.Millisecond)
			return p.force(ctx, w)
		}
	}},
	{"acquire compares only the holder", "AcquireOnStaleBasis", func(p *pliant) {
		p.acquire = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			if now := p.now(); now.Holder == basis.Holder {
				basis = now
			}
			return p.sound.Acquire(ctx, basis, w)
		}
	}},
	{"renewal writes nothing", "RenewalsShow", func(p *pliant) {
		p.renew = func(ctx context.Context, _ observation, _ driver.Write) (observation, error) { return p.sound.Get(ctx) }
	}},
	{"renewal is unconditional", "RenewalRacesTakeover", func(p *pliant) {
		p.renew = func(ctx context.Context, _ observation, w driver.Write) (observation, error) {
			time.Sleep(time.Millisecond)
			return p.force(ctx, w)
		}
	}},
	{"overlap is ignored", "OverlappingRenewals", func(p *pliant) {
		p.needBasis(func(driver.Write) (bool, error) { return false, nil })
	}},
	{"a late renewal succeeds without a trace", "ReorderedRenewals", func(p *pliant) {
		p.renew = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			w.Seq, w.Time = max(w.Seq, p.now().Seq), p.now().Renewed
			return p.sound.Renew(ctx, basis, w)
		}
	}},
	{"release drops the token", "ReleaseKeepsToken", func(p *pliant) {
		p.distort = func(seen *observation) {
			if seen.State == driver.Released {
				seen.Token = 0
			}
		}
	}},
	{"renewal undoes a release", "WritesAfterRelease", func(p *pliant) {
		p.renew = onConflict(p.renew, p.force)
	}},
	{"release matches the identity, not the claim", "WritesAfterTakeover", func(p *pliant) {
		p.release = onConflict(p.release, func(ctx context.Context, w driver.Write) (observation, error) {
			now := p.now()
			if now.State == driver.Held && strings.HasPrefix(w.Holder, now.Identity()) {
				w.Holder = now.Holder
			}
			return p.sound.Release(ctx, now, w)
		})
	}},
	{"revisions stand still", "RevisionsRise", func(p *pliant) {
		p.get = func(context.Context) (observation, error) {
			seen := p.now()
			seen.Revision = min(seen.Revision, 1)
			return seen, nil
		}
		p.acquire = func(ctx context.Context, _ observation, w driver.Write) (observation, error) { return p.force(ctx, w) }
	}},
	{"holder is trimmed", "Identities", func(p *pliant) {
		p.distort = func(seen *observation) { seen.Holder = strings.TrimSpace(seen.Holder) }
	}},
	{"timeout reads as a conflict", "StalledCalls", func(p *pliant) {
		p.renew = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			seen, err := p.sound.Renew(ctx, basis, w)
			if err != nil {
				err = driver.ErrConflict
			}
			return seen, err
		}
	}},
	{"context is ignored", "StalledCalls", func(p *pliant) {
		p.get = func(context.Context) (observation, error) { return p.now(), nil }
	}},
	{"watch leaves out the current state", "WatchStartsWithCurrentState", func(p *pliant) {
		sound := p.watch
		p.watch = func(ctx context.Context, deliver func(observation)) error {
			start := p.now().Revision
			return sound(ctx, func(seen observation) {
				if seen.Revision > start {
					deliver(seen)
				}
			})
		}
	}},
	{"watch replays the past", "WatchKeepsOrder", func(p *pliant) {
		sound := p.watch
		p.watch = func(ctx context.Context, deliver func(observation)) error {
			var last observation
			return sound(ctx, func(seen observation) {
				deliver(seen)
				deliver(last)
				last = seen
			})
		}
	}},
	{"watch subscribes late", "WatchMissesNothingAtStart", func(p *pliant) {
		p.watch = func(ctx context.Context, deliver func(observation)) error {
			deliver(p.now())
			<-ctx.Done()
			return nil
		}
	}},
	{"renewal keeps the first duration", "RenewalStoresDuration", func(p *pliant) {
		p.renew = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			w.Duration = basis.Duration
			return p.sound.Renew(ctx, basis, w)
		}
	}},
	{"history counts the claim itself", "NewLockHasNoPast", func(p *pliant) {
		p.misremember(func(past *driver.Past) { past.Note(new(p.now().Record)) })
	}},
	{"history goes with the record", "DeletedLockHasAPast", func(p *pliant) {
		p.misremember(func(past *driver.Past) { *past = driver.Past{} })
	}},
	{"history has no token", "DeletedLockHasAPast", func(p *pliant) {
		p.misremember(func(past *driver.Past) { past.Token = 0 })
	}},
	{"history has the new claim's duration", "DeletedLockHasAPast", func(p *pliant) {
		p.misremember(func(past *driver.Past) { past.Duration = p.now().Duration })
	}},
	{"history shows only deletions", "WipedLockHasAPast", func(p *pliant) {
		p.misremember(func(past *driver.Past) { past.Used = past.Used && !p.wiped })
	}},
	{"release drops the maximum", "MaxDurationIsKept", func(p *pliant) {
		p.release = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			w.MaxDuration = 0
			return p.sound.Release(ctx, basis, w)
		}
	}},
	{"renewal shortens on any basis", "StaleWriteNeverShortens", func(p *pliant) {
		p.renew = func(ctx context.Context, _ observation, w driver.Write) (observation, error) {
			return p.sound.Renew(ctx, p.now(), w)
		}
	}},
	{"release shortens on any basis", "StaleWriteNeverShortens", func(p *pliant) {
		p.release = func(ctx context.Context, _ observation, w driver.Write) (observation, error) {
			return p.sound.Release(ctx, p.now(), w)
		}
	}},
	{"a skipped renewal lets an earlier shrink land", "OvertakenShrinkIsRefused", func(p *pliant) {
		p.skipRenewals(func(_ observation, w driver.Write) bool { return p.now().Duration == w.Duration })
	}},
	{"overlap trusts the basis's duration", "OverlapStretchesOnAnyBasis", trustsBasis},
	{"a skipped renewal returns its basis", "RenewalReturnsStoredDuration", trustsBasis},
	{"history has no maximum", "PastHasMaxDuration", func(p *pliant) {
		p.misremember(func(past *driver.Past) { past.Duration = min(past.Duration, time.Minute) })
	}},
	{"data is cut short", "DataIsKept", func(p *pliant) {
		p.distort = func(seen *observation) { seen.Data = seen.Data[:min(len(seen.Data), 1<<16)] }
	}},
	{"siblings share a record", "SiblingsAreApart", func(p *pliant) { p.longestSuffix = len("seat-1") }},
	{"card is lost", "CardIsKept", func(p *pliant) {
		p.distort = func(seen *observation) { seen.Card.Settle = 0 }
	}},
	{"request changes the record", "RequestIsBesideTheRecord", func(p *pliant) {
		p.distort = func(seen *observation) {
			if seen.Request != nil {
				seen.Rest = "asked"
			}
		}
	}},
	{"request is unconditional", "RequestIsConditional", func(p *pliant) {
		sound := p.request
		p.request = func(ctx context.Context, _ observation, r *driver.Request) (observation, error) {
			return sound(ctx, p.now(), r)
		}
	}},
	{"renewal puts back the request of its basis", "RequestOutlivesWrites", func(p *pliant) {
		p.renew = func(ctx context.Context, basis observation, w driver.Write) (observation, error) {
			seen, err := p.sound.Renew(ctx, basis, w)
			if err != nil {
				return seen, err
			}
			return p.request(ctx, seen, basis.Request)
		}
	}},
	{"acquire revives a deleted record", "Deleted", acquireRevives},
	{"renewal revives a deleted record", "Deleted", func(p *pliant) {
		p.renew = onConflict(p.renew, func(ctx context.Context, w driver.Write) (observation, error) {
			if p.now().State != driver.Absent {
				return observation{}, driver.ErrConflict
			}
			return p.force(ctx, w)
		})
	}},
}

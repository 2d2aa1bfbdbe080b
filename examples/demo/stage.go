package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leasehold/leasehold/test/rig/history"
	"github.com/leasehold/leasehold/test/rig/proc"
	"github.com/leasehold/leasehold/test/rig/relay"
)

const invoiceEvery = 2 * time.Millisecond

// stage runs the replicas and follows their invoices.
type stage struct {
	verbose       bool
	program, etcd string
	lease         time.Duration
	began         time.Time

	replicas []*replica
	leader   *replica
	shown    int // terms

	mu       sync.Mutex
	out      io.Writer
	terms    history.History
	invoices int
}

type replica struct {
	*proc.Process
	name string
	wire *relay.TCP
}

func (s *stage) print(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, format, args...)
}

func (s *stage) say(format string, args ...any) {
	s.print("  %6.2fs  %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

func (s *stage) startReplica() (err error) {
	r := &replica{name: fmt.Sprint("billing-", len(s.replicas))}
	if r.wire, err = relay.NewTCP(s.etcd); err != nil {
		return err
	}
	cmd := exec.Command(s.program, "-identity", r.name, "-endpoints", r.wire.Addr(), "-lease", s.lease.String(), "-every", invoiceEvery.String())
	cmd.Stdout = &proc.Lines{Each: func(line []byte) error { return s.noteInvoice(r.name, string(line)) }}
	cmd.Stderr = &proc.Lines{Each: func(line []byte) error {
		s.showLog(r.name, strings.TrimSpace(string(line)))
		return nil
	}}
	if r.Process, err = proc.Start(cmd); err != nil {
		r.wire.Close()
		return err
	}
	s.replicas = append(s.replicas, r)
	s.say("%s starts", r.name)
	return nil
}

// showLog passes on a lost term, and whatever isn't the elector's, such as a fatal error.
func (s *stage) showLog(name, line string) {
	_, message, isElectors := strings.Cut(line, "]")
	if !isElectors {
		message = line
	}
	if s.verbose || !isElectors || strings.Contains(message, "lost the lock") {
		s.say("%s logs: %s", name, strings.TrimSpace(message))
	}
}

func (s *stage) noteInvoice(name, line string) error {
	var stamp string
	var token uint64
	if _, err := fmt.Sscanf(line, "%s invoice issued with token %d", &stamp, &token); err != nil {
		return err
	}
	issued, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return err
	}
	at := issued.Sub(s.began)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.invoices++
	if i := slices.IndexFunc(s.terms, func(term history.Span) bool { return term.Worker == name && term.Token == token }); i >= 0 {
		s.terms[i].End = at
	} else {
		s.terms = append(s.terms, history.Span{Worker: name, Token: token, Start: at, End: at})
	}
	return nil
}

func (s *stage) history() history.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms.Sorted()
}

// awaitNextTerm announces the next leader, and lets it work for a moment.
func (s *stage) awaitNextTerm(ctx context.Context) error {
	for deadline := time.Now().Add(s.lease + time.Minute); len(s.history()) == s.shown; {
		if time.Now().After(deadline) {
			return fmt.Errorf("no new leader in %v; -v shows the replicas' logs", s.lease+time.Minute)
		}
		if !slices.ContainsFunc(s.replicas, func(r *replica) bool { return !r.Exited() }) {
			return errors.New("every replica has exited")
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	terms := s.history()
	s.shown = len(terms)
	term := terms[len(terms)-1]
	s.leader = s.replicas[slices.IndexFunc(s.replicas, func(r *replica) bool { return r.name == term.Worker })]
	gap := ""
	if len(terms) > 1 {
		previous := terms[len(terms)-2]
		gap = fmt.Sprintf(", %v after the last invoice of %s", (term.Start - previous.End).Round(time.Millisecond), previous.Worker)
	}
	s.say("%s leads with token %d%s", term.Worker, term.Token, gap)
	return pause(ctx, time.Second)
}

// close stops the replicas, the leader last so that no further term begins.
func (s *stage) close() {
	for _, r := range s.replicas {
		if r != s.leader {
			r.Stop(time.Second)
		}
	}
	for _, r := range s.replicas {
		r.Stop(time.Second)
		r.wire.Close()
	}
}

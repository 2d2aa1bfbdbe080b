package manual_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/kubeservice"
)

// toLeader serves a request here if this replica leads, and otherwise passes it to the one that does.
func toLeader(elector *election.Elector, local http.Handler) http.Handler {
	const forwarded = "Forwarded-To-Leader"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status := elector.Status(); {
		case status.IsLeader():
			local.ServeHTTP(w, r)
		case status.Address == "" || r.Header.Get(forwarded) != "":
			w.Header().Set("Retry-After", "1")
			http.Error(w, "no leader is known", http.StatusServiceUnavailable)
		default:
			proxy := httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
				p.SetURL(&url.URL{Scheme: "http", Host: status.Address})
				p.SetXForwarded()
				p.Out.Header.Set(forwarded, "yes")
			}}
			proxy.ServeHTTP(w, r)
		}
	})
}

// test/kube runs this on a real API server.
func Example_service() {
	config := election.Config{Address: net.JoinHostPort(os.Getenv("POD_IP"), "8080")}
	elector, err := election.New(lock, config)
	check(err)
	service, err := kubeservice.New(restConfig, "", "billing-leader", config) // "" is the pod's own namespace
	check(err)
	err = elector.Run(ctx, service.Around(work))
	service.Wait() // for the clearing after a lost term
	check(err)
}

// A ledger keeps the time of the next run, where every replica can read it.
type ledger interface {
	Due(ctx context.Context) (time.Time, error)
	SetDue(ctx context.Context, due time.Time, token uint64) error // refuses a token below the highest seen
}

// hourly is work for Run. It calls job for every hour, in order, those without a leader too.
func hourly(runs ledger, job func(context.Context, time.Time) error) func(context.Context, *election.Term) error {
	return func(ctx context.Context, term *election.Term) error {
		for ctx.Err() == nil {
			due, err := runs.Due(ctx)
			wait := time.Until(due)
			if err == nil && wait <= 0 && term.Valid() {
				if err = job(ctx, due); err == nil {
					err = runs.SetDue(term.Context(), due.Add(time.Hour), term.Token())
				}
			}
			if err != nil {
				log.Printf("the hourly job is tried again in a minute: %v", err)
				wait = time.Minute
			}
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			}
		}
		return nil
	}
}

func quietElector(t *testing.T, lock election.Lock, address string) *election.Elector {
	elector, err := election.New(lock, election.Config{Address: address, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return elector
}

// background runs to the end of the test.
func background(t *testing.T, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(t.Context())) })
	t.Cleanup(running.Wait)
}

func campaign(t *testing.T, elector *election.Elector, work func(context.Context, *election.Term) error) {
	background(t, func(ctx context.Context) error { return elector.Run(ctx, work) })
}

// replica answers with its name while it leads.
func replica(t *testing.T, lock election.Lock, name string) (*election.Elector, *httptest.Server) {
	server := httptest.NewUnstartedServer(nil)
	elector := quietElector(t, lock, server.Listener.Addr().String())
	server.Config.Handler = toLeader(elector, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " ", r.URL) }))
	server.Start()
	t.Cleanup(server.Close)
	return elector, server
}

func answers(t *testing.T, server *httptest.Server, want string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		reply, err := server.Client().Get(server.URL + "/orders?id=1")
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprintf("%d %s", reply.StatusCode, body))
	}, time.Minute, 10*time.Millisecond)
}

const noLeader = "503 no leader is known\n"

func TestRequestsReachWhoeverLeads(t *testing.T) {
	lock := memory.New("billing")
	a, serverA := replica(t, lock.Client(), "a")
	b, serverB := replica(t, lock.Client(), "b")
	answers(t, serverA, noLeader)
	campaign(t, a, work)
	answers(t, serverA, "200 a /orders?id=1")
	campaign(t, b, work)
	answers(t, serverB, "200 a /orders?id=1")
	a.SetEligible(false)
	answers(t, serverA, "200 b /orders?id=1")
	b.SetEligible(false)
	answers(t, serverA, noLeader)
}

func TestForwardingDoesNotLoop(t *testing.T) {
	lock := memory.New("billing")
	follower, server := replica(t, lock.Client(), "follower")
	// As after a restart, the record has this replica's address and another's claim.
	campaign(t, quietElector(t, lock, server.Listener.Addr().String()), work)
	background(t, follower.Follow)
	require.Eventually(t, func() bool { return follower.Status().Address != "" }, time.Minute, 10*time.Millisecond)
	answers(t, server, noLeader)
}

type memoryLedger struct {
	mu    sync.Mutex
	due   time.Time
	token uint64
}

func (l *memoryLedger) Due(context.Context) (time.Time, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.due, nil
}

func (l *memoryLedger) SetDue(_ context.Context, due time.Time, token uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if token < l.token {
		return errors.New("a later leader has written")
	}
	l.due, l.token = due, token
	return nil
}

func TestCronJobCatchesUpAfterAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, began := memory.New("billing"), time.Now()
		runs, done := &memoryLedger{due: began.Add(time.Hour)}, make(chan string, 10)
		start := func(name string, lock election.Lock, failures int) {
			campaign(t, quietElector(t, lock, ""), hourly(runs, func(_ context.Context, due time.Time) error {
				if failures--; failures >= 0 {
					return errors.New("the database is away")
				}
				done <- fmt.Sprint(name, " ran ", due.Sub(began).Hours(), " at ", time.Since(began).Truncate(time.Hour).Hours())
				return nil
			}))
		}
		first := lock.Client()
		start("a", first, 0)
		time.Sleep(90 * time.Minute)
		first.Fail(errors.New("cut off"))
		time.Sleep(2 * time.Hour)
		start("b", lock.Client(), 1)
		time.Sleep(time.Hour)

		require.Len(t, done, 4)
		assert.Equal(t, []string{"a ran 1 at 1", "b ran 2 at 3", "b ran 3 at 3", "b ran 4 at 4"}, []string{<-done, <-done, <-done, <-done})
	})
}

package manual_test

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
)

// What the reader's program would supply.
var (
	restConfig *rest.Config
	lock       election.Lock
	elector    *election.Elector
	ctx        context.Context
	db         *sql.DB
	deployment metav1.ObjectMeta
)

func reconcile(ctx context.Context, _ uint64) error {
	<-ctx.Done()
	return nil
}

func work(ctx context.Context, term *election.Term) error { return reconcile(ctx, term.Token()) }

func finishOpenJobs(context.Context) error { return nil }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	restConfig, err := rest.InClusterConfig()
	check(err)
	lock, err := lease.New(restConfig, "", "billing") // "" is the pod's own namespace
	check(err)
	elector, err := election.New(lock, election.Config{})
	check(err)
	check(elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		return reconcile(ctx, term.Token()) // runs only while leading; returns when ctx ends
	}))
}

func Example_etcd() {
	lock, err := etcd.New(clientv3.Config{Endpoints: []string{"etcd-0:2379", "etcd-1:2379", "etcd-2:2379"}}, "billing")
	check(err)
	_ = lock
}

func Example_configure() {
	elector, err := election.New(lock, election.Config{
		Identity:      os.Getenv("POD_NAME"),
		LeaseDuration: 30 * time.Second,
		Logger:        slog.Default(),
	})
	check(err)
	_ = elector
}

func Example_gate() {
	gate := election.NewGate()
	restConfig.Wrap(gate.Transport)
	lock, err := lease.New(restConfig, "shop", "billing")
	check(err)
	elector, err := election.New(lock, election.Config{})
	check(err)
	check(elector.RunGated(ctx, gate, func(ctx context.Context) error {
		runControllers(ctx) // with clients made from restConfig
		return nil
	}))
}

func TestStepWaitsOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := election.Config{LeaseDuration: 5 * time.Second, MaxLeaseDuration: 2 * time.Minute}
		lock, gate := memory.New("billing"), election.NewGate()
		elector, err := election.New(lock, config)
		require.NoError(t, err)

		healed := time.Now().Add(10 * time.Minute)
		time.AfterFunc(time.Minute, lock.Hang)
		time.AfterFunc(time.Until(healed), lock.Heal)
		var sent time.Time
		sendInvoice := func(context.Context, uint64) error {
			sent = time.Now()
			return nil
		}
		require.NoError(t, elector.RunGated(t.Context(), gate, func(ctx context.Context) error {
			time.Sleep(5 * time.Minute)
			err := gate.Do(ctx, func(ctx context.Context, term *election.Term) error {
				return sendInvoice(ctx, term.Token())
			})
			return err
		}))
		require.False(t, sent.Before(healed), "sent at %s", sent)
	})
}

func Example_drain() {
	err := elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		<-ctx.Done()                          // shutdown, or the end of the term
		return finishOpenJobs(term.Context()) // ends only with the term
	})
	check(err)
}

func Example_fencing() {
	check(elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		result, err := db.ExecContext(ctx,
			`UPDATE schedule SET next_run = $1, token = $2 WHERE token <= $2`, time.Now(), term.Token())
		if err != nil {
			return err
		}
		if rows, err := result.RowsAffected(); err == nil && rows == 0 {
			return errors.New("a later leader has written")
		}
		return work(ctx, term)
	}))
}

func Example_observe() {
	for status := range elector.Observe(ctx) {
		log.Printf("%s; the leader is %q", status.State, status.Leader)
	}
}

func Example_options() {
	transport, err := lease.NewTransport(restConfig)
	check(err)
	lock, err := lease.New(restConfig, "shop", "shard-17",
		lease.WithTransport(transport),
		lease.WithLabels(map[string]string{"app": "billing"}),
		lease.WithOwner(metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment.Name, UID: deployment.UID}),
		lease.WithEvents())
	check(err)
	_ = lock
}

func TestWorkStopsWhenTheStoreHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := memory.New("billing")
		elector, err := election.New(lock, election.Config{})
		require.NoError(t, err)

		time.AfterFunc(time.Minute, lock.Hang)
		require.ErrorIs(t, elector.RunOnce(t.Context(), work), election.ErrLost)
	})
}

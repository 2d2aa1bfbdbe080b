package manual_test

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leasehold/leasehold/backends/memory"
	"github.com/leasehold/leasehold/election"
	"github.com/leasehold/leasehold/election/metrics"
	"github.com/leasehold/leasehold/election/shards"
)

func Example_shards() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	lock := memory.New("billing")
	bill := func(context.Context, int, uint64) error { return nil }

	group, err := shards.New(lock, 1000, election.Config{})
	check(err)
	err = group.Run(ctx, func(ctx context.Context, shard int, term *election.Term) error {
		return bill(ctx, shard, term.Token()) // It serves the tenants with group.Of(tenant) == shard, until ctx ends.
	})
	check(err)
}

func Example_shardGates() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	group, err := shards.New(memory.New("billing"), 1000, election.Config{})
	check(err)
	tenant, invoice := "acme", func(context.Context, string, uint64) error { return nil }

	go func() { check(group.RunGates(ctx)) }()
	err = group.Gate(group.Of(tenant)).Do(ctx, func(ctx context.Context, term *election.Term) error {
		return invoice(ctx, tenant, term.Token())
	})
	check(err)

	http.Handle("/healthz", group.HealthHandler())
	http.Handle("/status", group.StatusHandler())
	http.Handle("/owner", group.OwnerHandler())
	prometheus.MustRegister(metrics.NewGroupCollector(group, "billing"))
}

func Example_shardRouting() {
	group, err := shards.New(memory.New("billing"), 1000, election.Config{Address: "10.0.0.7:8080"})
	check(err)
	serve := http.NotFound
	http.HandleFunc("/tenants/{tenant}/", func(w http.ResponseWriter, r *http.Request) {
		tenant := r.PathValue("tenant")
		owner, err := group.Owner(group.Of(tenant))
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case owner.Self:
			serve(w, r)
		case owner.Address == "" || r.Header.Get("Shard-Forwarded") != "": // Two that disagree must not loop.
			http.Error(w, "the owner is out of reach", http.StatusServiceUnavailable)
		default:
			r.Header.Set("Shard-Forwarded", "1")
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: owner.Address}).ServeHTTP(w, r)
		}
	})
}

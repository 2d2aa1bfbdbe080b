package main

import (
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/leasehold/leasehold/election/metrics"
)

// serve answers on address for the rest of the process's life.
func (c *candidate) serve(address string, logger hclog.Logger) error {
	elector := c.elector
	registry := prometheus.NewRegistry()
	if err := registry.Register(metrics.NewCollector(elector, "")); err != nil {
		return err
	}
	routes := http.NewServeMux()
	if c.sidecar != nil {
		routes.Handle("GET /healthz", elector.HealthHandler())
		routes.Handle("GET /leader", c.sidecar)
	} else {
		routes.HandleFunc("GET /healthz", c.commandHealth)
		routes.Handle("GET /leader", elector.LeaderHandler())
	}
	routes.Handle("GET /status", elector.StatusHandler())
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	logger.Info("listening", "address", listener.Addr().String())
	go func() { logger.Error("stopped listening", "error", server.Serve(listener)) }()
	return nil
}

// commandHealth asks for a restart of the container if nothing else can stop the command.
func (c *candidate) commandHealth(w http.ResponseWriter, r *http.Request) {
	if err := c.command.Check(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	} else {
		c.elector.HealthHandler().ServeHTTP(w, r)
	}
}

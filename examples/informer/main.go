// Command informer is a controller that outlives outages of the API server. It
// annotates each ConfigMap of a namespace with the number of its keys:
//
//	go run ./examples/informer -kubeconfig FILE -namespace NAME
//
// Only run knows of the election. The controller is as it would be without one.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/election"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var config election.Config
	config.BindFlags(flag.CommandLine)
	kubeconfig := flag.String("kubeconfig", "", "the kubeconfig `file` (default: the pod's service account)")
	namespace := flag.String("namespace", "default", "the namespace of the ConfigMaps and the lock")
	flag.Parse()

	// Your usual kubeconfig isn't assumed, as this writes to every ConfigMap in the namespace.
	if *kubeconfig == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return errors.New("this isn't a pod; give -kubeconfig, and a -namespace whose ConfigMaps may be annotated")
	}
	restConfig, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	// Every client made from here on writes only during a term. The lock's own requests pass.
	gate := election.NewGate()
	restConfig.Wrap(gate.Transport)

	client, err := dynamic.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	lock, err := lease.New(restConfig, *namespace, "key-counter")
	if err != nil {
		return err
	}
	elector, err := election.New(lock, config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return elector.RunGated(ctx, gate, func(ctx context.Context) error {
		return countKeys(ctx, client.Resource(configMaps).Namespace(*namespace))
	})
}

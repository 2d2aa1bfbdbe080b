package etcd_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/election"
)

func Example() {
	lock, err := etcd.New(clientv3.Config{Endpoints: []string{"etcd-0:2379", "etcd-1:2379", "etcd-2:2379"}}, "/locks/billing")
	if err != nil {
		log.Fatal(err)
	}
	elector, err := election.New(lock, election.Config{})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = elector.Run(ctx, func(ctx context.Context, term *election.Term) error {
		log.Println("leading with token", term.Token())
		<-ctx.Done()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNew_authentication() {
	// The certificate is read again for each connection, so it can be rotated.
	tls, err := transport.TLSInfo{TrustedCAFile: "ca.pem", CertFile: "client.pem", KeyFile: "client-key.pem"}.ClientConfig()
	if err != nil {
		log.Fatal(err)
	}
	lock, err := etcd.New(clientv3.Config{
		Endpoints: []string{"https://etcd-0:2379"},
		TLS:       tls,
		Username:  "billing",
		Password:  os.Getenv("ETCD_PASSWORD"),
	}, "/locks/billing")
	if err != nil {
		log.Fatal(err)
	}
	log.Println(lock.Stores()[0].Name())
}

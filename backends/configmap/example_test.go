package configmap_test

import (
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"github.com/leasehold/leasehold/backends/configmap"
	"github.com/leasehold/leasehold/backends/lease"
	"github.com/leasehold/leasehold/backends/multi"
)

// Holding both locks excludes the replicas that know only one of them.
func Example() {
	config := &rest.Config{Host: "https://127.0.0.1:6443"}
	oldLock, err := configmap.New(config, "shop", "billing")
	if err != nil {
		log.Fatal(err)
	}
	newLock, err := lease.New(config, "shop", "billing")
	if err != nil {
		log.Fatal(err)
	}
	lock, err := multi.New(oldLock, newLock)
	if err != nil {
		log.Fatal(err)
	}
	for _, store := range lock.Stores() {
		fmt.Println(store.Name())
	}
	// Output:
	// configmap/shop/billing
	// lease/shop/billing
}

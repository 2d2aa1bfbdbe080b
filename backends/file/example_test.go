//go:build linux

package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/election"
)

func ExampleNew() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	lock, err := file.New(filepath.Join(dir, "billing.lock"))
	if err != nil {
		log.Panic(err)
	}
	elector, err := election.New(lock, election.Config{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(elector.RunOnce(context.Background(), func(context.Context, *election.Term) error {
		fmt.Println("leading")
		return nil
	}))
	// Output:
	// leading
	// <nil>
}

package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/leasehold/leasehold/sim"
)

func ExampleScenario_Run() {
	scenario, err := sim.Load("skipped-release")
	if err != nil {
		log.Fatal(err)
	}
	result, err := scenario.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.OK, result.Overlaps[0].Explanation)
	// Output: false The two have no lock in common, so neither can see the other.
}

func ExamplePlan() {
	migration, err := sim.Plan(context.Background(), []string{"client-go:configmaps", "leasehold:leases"}, sim.PlanOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(migration.Safe, migration.Sequence)
	// Output: false [client-go-v0.23:configmaps leasehold:configmapsleases leasehold:leases]
}

// Command planted prints the failure that Explore finds within a number of seeds.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"

	"github.com/leasehold/leasehold/sim"
)

func main() {
	seeds := flag.Uint64("seeds", 0, "how many seeds to try")
	shards := flag.Bool("shards", false, "draw groups of shards")
	flag.Parse()
	explore := sim.Explore
	if *shards {
		explore = sim.ExploreShards
	}
	failure, err := explore(context.Background(), 1, *seeds, nil)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(failure)
	}
	if err != nil {
		log.Fatal(err)
	}
}

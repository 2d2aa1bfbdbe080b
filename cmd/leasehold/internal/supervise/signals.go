package supervise

import (
	"os"
	"os/signal"
	"slices"
)

// CatchSignals calls handle, from one goroutine, with each signal that is meant for
// the command, for the rest of the process's life.
func CatchSignals(handle func(Signal)) {
	stop, pass := signalsToCatch()
	caught := make(chan os.Signal, 64)
	signal.Notify(caught, slices.Concat(stop, pass)...)
	go func() {
		for s := range caught {
			handle(Signal{Signal: s, Stop: slices.Contains(stop, s)})
		}
	}()
}

package election

import (
	"os"
	"sync"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/proof"
)

// proofs is one Run's part in proof of death: giving it, and looking for it.
type proofs struct {
	on bool
	// claimID and file are those of the open claim.
	claimID string
	file    *os.File

	mu sync.Mutex
	// dead is the last claim of each member that was proven dead.
	dead map[int]string
}

var sweepProofs sync.Once

func newProofs(on bool) *proofs {
	if on {
		sweepProofs.Do(proof.Sweep)
	}
	return &proofs{on: on}
}

func (p *proofs) claimOpened(claimID string) {
	if p.on {
		p.claimID, p.file = claimID, proof.Hold(claimID)
	}
}

// termBegan offers proof of the claim's death, and returns its file. Until now others
// had to wait the claim out, since it may itself have been waiting for a holder whose
// record is gone. The files of the dead holders that were taken over from are removed.
func (p *proofs) termBegan() *os.File {
	proof.Begin(p.claimID)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, claimID := range p.dead {
		proof.Discard(claimID)
	}
	p.dead = nil
	return p.file
}

func (p *proofs) claimClosed() {
	proof.Release(p.claimID)
	p.claimID, p.file = "", nil
}

// probe may be called from any goroutine.
func (p *proofs) probe(member int, claimID string) machine.Proof {
	if !p.on {
		return machine.NoProof
	}
	answer := proof.Probe(claimID)
	if answer == machine.Dead {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.dead == nil {
			p.dead = map[int]string{}
		}
		p.dead[member] = claimID
	}
	return answer
}

package carry

import (
	"os"
	"sync"

	"github.com/leasehold/leasehold/internal/machine"
	"github.com/leasehold/leasehold/internal/proof"
)

// Proofs is one Run's part in proof of death: giving it, and looking for it.
type Proofs struct {
	on bool
	// files are those of the open claims, by id.
	files map[string]*os.File

	mu sync.Mutex
	// dead is the last claim of each member that was proven dead.
	dead map[int]string
}

var sweepProofs sync.Once

// NewProofs gives and finds nothing unless on is set.
func NewProofs(on bool) *Proofs {
	if on {
		sweepProofs.Do(proof.Sweep)
	}
	return &Proofs{on: on, files: map[string]*os.File{}}
}

// ClaimOpened comes before the claim's first write.
func (p *Proofs) ClaimOpened(claimID string) {
	if p.on {
		p.files[claimID] = proof.Hold(claimID)
	}
}

// TermBegan offers proof of the claim's death, and returns its file. Until now others
// had to wait the claim out, since it may itself have been waiting for a holder whose
// record is gone.
func (p *Proofs) TermBegan(claimID string) *os.File {
	if !p.on {
		return nil
	}
	proof.Begin(claimID)
	return p.File(claimID)
}

// File is that of an open claim, or nil.
func (p *Proofs) File(claimID string) *os.File { return p.files[claimID] }

// TookOver removes the file of the store's last holder, if that was proven dead.
func (p *Proofs) TookOver(store int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if claimID, dead := p.dead[store]; dead {
		proof.Discard(claimID)
		delete(p.dead, store)
	}
}

// ClaimClosed follows the last work under the claim.
func (p *Proofs) ClaimClosed(claimID string) {
	proof.Release(claimID)
	delete(p.files, claimID)
}

// Close closes the claims that an overrun left open.
func (p *Proofs) Close() {
	for claimID := range p.files {
		p.ClaimClosed(claimID)
	}
}

// probe may be called from any goroutine.
func (p *Proofs) probe(member int, claimID string) machine.Proof {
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

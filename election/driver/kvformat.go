package driver

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

const kvFormat = 1

// kvDocument is what a KV stores; docs/formats.md describes it. The fields before
// Revision stay the same from one renewal to the next.
type kvDocument struct {
	Format      int               `json:"leasehold"`
	Origin      string            `json:"origin"`
	Holder      string            `json:"holder,omitempty"`
	Released    bool              `json:"released,omitempty"`
	Token       uint64            `json:"token"`
	Transitions int64             `json:"transitions"`
	Request     optional[Request] `json:"request,omitzero"`

	Revision    uint64         `json:"revision"`
	Seq         uint64         `json:"seq,omitempty"`
	Duration    time.Duration  `json:"durationNanos"`
	MaxDuration time.Duration  `json:"maxDurationNanos,omitempty"`
	Acquired    time.Time      `json:"acquired,omitzero"`
	Renewed     time.Time      `json:"renewed,omitzero"`
	Card        optional[Card] `json:"card,omitzero"`
	Data        string         `json:"data,omitempty"`
}

// optional is a part that counts as missing if it can't be parsed.
type optional[T Card | Request] struct{ value *T }

func (o optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.value) }

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &o.value) != nil {
		o.value = nil
	}
	return nil
}

func encodeKV(o *Observation) ([]byte, error) {
	doc := kvDocument{
		Format: kvFormat, Origin: o.Origin, Holder: o.Holder, Released: o.State == Released, Token: o.Token,
		Transitions: o.Transitions, Request: optional[Request]{o.Request}, Revision: o.Revision, Seq: o.Seq,
		Duration: o.Duration, MaxDuration: o.MaxDuration, Acquired: o.Acquired.UTC(), Renewed: o.Renewed.UTC(), Data: o.Data,
	}
	if o.Card != (Card{}) {
		doc.Card.value = &o.Card
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(doc)
	return line.Bytes(), err
}

// claimPrefix begins every document that has the object, the claim and the request of o.
func claimPrefix(o *Observation) []byte {
	const next = `,"revision":` // No string has it, as a string's quotes are escaped.
	// Only a time can fail to be encoded.
	data, _ := encodeKV(&Observation{Record: Record{Holder: o.Holder, Token: o.Token, Transitions: o.Transitions}, Origin: o.Origin, Request: o.Request})
	return data[:bytes.Index(data, []byte(next))+len(next)]
}

// DecodeKV reads the bytes that a [KV] is given, for a store that keeps a history or
// has columns of its own to fill.
func DecodeKV(data []byte) Record { return decodeKV(data).Record }

var endsInClaimID = regexp.MustCompile(`_[0-9a-f]+$`)

func decodeKV(data []byte) Observation {
	var doc kvDocument
	err := json.Unmarshal(data, &doc)
	seen := Observation{
		Record: Record{Token: doc.Token, Duration: max(doc.Duration, 0), MaxDuration: max(doc.MaxDuration, 0)},
		Origin: doc.Origin, Revision: doc.Revision,
	}
	if err != nil || doc.Format != kvFormat || doc.Origin == "" || doc.Released && doc.Holder != "" {
		seen.State, seen.Rest = Garbled, fmt.Sprintf("%x", sha256.Sum256(data))
		return seen
	}
	seen.Transitions, seen.Acquired, seen.Renewed = doc.Transitions, doc.Acquired, doc.Renewed
	seen.Data, seen.Request = doc.Data, doc.Request.value
	switch {
	case doc.Released:
		seen.State = Released
	case doc.Holder == "":
		seen.State = Blanked
	default:
		seen.State, seen.Holder, seen.Seq, seen.Native = Held, doc.Holder, doc.Seq, endsInClaimID.MatchString(doc.Holder)
		if seen.Native && doc.Card.value != nil {
			seen.Card = *doc.Card.value
		}
	}
	return seen
}

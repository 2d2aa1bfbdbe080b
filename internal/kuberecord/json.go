package kuberecord

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

// The annotations that hold a lock.
const (
	// MarkAnnotation holds the Mark.
	MarkAnnotation = "leasehold/claim"
	// DataAnnotation holds the Mark's Data, which quoting could make too long for an object.
	DataAnnotation = "leasehold/data"
	// RequestAnnotation holds a driver.Request.
	RequestAnnotation = "leasehold/request"
	// SpecAnnotation holds the Spec of a ConfigMap.
	SpecAnnotation = "control-plane.alpha.kubernetes.io/leader"
)

const markFormat = 1

type markJSON struct {
	Format      int         `json:"format"`
	Holder      string      `json:"holder"`
	Token       uint64      `json:"token"`
	Seq         uint64      `json:"seq"`
	Transitions *int64      `json:"transitions"`
	MaxDuration string      `json:"maxDuration,omitempty"`
	Released    bool        `json:"released,omitempty"`
	HasData     bool        `json:"data,omitempty"`
	Card        driver.Card `json:"card,omitzero"`
}

func parseMark(text, data string) Mark {
	var m markJSON
	err := json.Unmarshal([]byte(text), &m)
	longest, _ := time.ParseDuration(m.MaxDuration) // zero if missing
	longest = max(longest, 0)
	if err != nil || m.Format != markFormat || m.Holder == "" || m.Transitions == nil {
		// These are only floors, so they are worth having from a later format too.
		return Mark{Token: m.Token, MaxDuration: longest, Garbage: strconv.Quote(text)}
	}
	if !m.HasData {
		data = ""
	}
	return Mark{Holder: m.Holder, Transitions: *m.Transitions, Token: m.Token, Seq: m.Seq, MaxDuration: longest, Released: m.Released, Card: m.Card, Data: data}
}

func (m *Mark) text() string {
	var longest string
	if m.MaxDuration != 0 {
		longest = m.MaxDuration.String()
	}
	return string(encode(markJSON{markFormat, m.Holder, m.Token, m.Seq, &m.Transitions, longest, m.Released, m.Data != "", m.Card}))
}

func parseRequest(text string) *driver.Request {
	var r *driver.Request
	if json.Unmarshal([]byte(text), &r) != nil {
		return nil
	}
	return r
}

// specJSON serves both kinds, which differ in the name of one field.
type specJSON struct {
	Holder            *string   `json:"holderIdentity"`
	Seconds           int64     `json:"leaseDurationSeconds"`
	Acquired          microTime `json:"acquireTime"`
	Renewed           microTime `json:"renewTime"`
	LeaseTransitions  *int64    `json:"leaseTransitions,omitempty"`
	LeaderTransitions *int64    `json:"leaderTransitions,omitempty"`
}

func (k Kind) parseSpec(text []byte) Spec {
	var s specJSON
	if !k.decodeSpec(text, &s) {
		return parseDialect(text)
	}
	spec := Spec{Seconds: s.Seconds, Acquired: s.Acquired.UTC(), Renewed: s.Renewed.UTC()}
	if s.Holder != nil {
		spec.Holder = *s.Holder
	}
	if transitions := *k.transitions(&s); transitions != nil {
		spec.Transitions = *transitions
	}
	return spec
}

func (k Kind) decodeSpec(text []byte, s *specJSON) bool {
	if k == Lease {
		return json.Unmarshal(text, s) == nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	// client-go always writes a holder, so an annotation without one is something else.
	return json.Valid(text) && decoder.Decode(s) == nil && s.Holder != nil
}

func (k Kind) specText(spec *Spec) json.RawMessage {
	s := specJSON{Holder: &spec.Holder, Seconds: spec.Seconds, Acquired: microTime{spec.Acquired}, Renewed: microTime{spec.Renewed}}
	*k.transitions(&s) = &spec.Transitions
	return encode(s)
}

func (k Kind) transitions(s *specJSON) **int64 {
	if k == Lease {
		return &s.LeaseTransitions
	}
	return &s.LeaderTransitions
}

// microTime has the six fractional digits that a Lease requires. In a ConfigMap,
// whose annotation client-go compares as text, they make every write a change.
type microTime struct{ time.Time }

const microLayout = `"2006-01-02T15:04:05.000000Z"`

func (t microTime) MarshalJSON() ([]byte, error) {
	return t.UTC().AppendFormat(nil, microLayout), nil
}

// encode is for this package's own types, which always have an encoding.
func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

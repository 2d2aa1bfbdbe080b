// Package etcdrecord is the format of a lock's record in etcd: one line of JSON
// that ends in a checksum, so that a record edited by hand is never taken for a
// claim or a release.
package etcdrecord

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/leasehold/leasehold/election/driver"
)

const (
	version  = 1
	held     = "held"
	released = "released"
	sumField = `,"sum":"`
)

// head is the same in every write of a claim, up to its release. It comes first
// because etcd can compare the start of a value but can't look inside it.
type head struct {
	Version int    `json:"version"`
	State   string `json:"state"`
	Holder  string `json:"holder"`
}

type stored struct {
	head
	Token       uint64      `json:"token"`
	Duration    string      `json:"duration"`
	MaxDuration string      `json:"maxDuration,omitempty"`
	Transitions int64       `json:"transitions"`
	Acquired    string      `json:"acquired"`
	Renewed     string      `json:"renewed"`
	Seq         uint64      `json:"seq"`
	Nonce       string      `json:"nonce"`
	Card        driver.Card `json:"card,omitzero"`
	Data        string      `json:"data,omitempty"`
}

// Held encodes a claim. nonce must differ each time, so that a write which is
// stored twice never leaves the same bytes.
func Held(w driver.Write, transitions int64, nonce string) []byte {
	return encode(held, w, transitions, nonce)
}

// Released encodes the end of a claim.
func Released(w driver.Write, transitions int64, nonce string) []byte {
	w.Card = driver.Card{}
	return encode(released, w, transitions, nonce)
}

// HeldPrefix is how every Held value of holder starts, and no other value.
func HeldPrefix(holder string) []byte {
	return append(unclosed(head{version, held, holder}), ',')
}

// TermsPrefix is how every Held value with claim's holder, token and durations starts.
func TermsPrefix(claim driver.Claim) []byte {
	prefix, _, _ := bytes.Cut(Held(driver.Write{Claim: claim}, 0, ""), []byte(`"transitions":`))
	return prefix
}

func encode(state string, w driver.Write, transitions int64, nonce string) []byte {
	var longest string
	if w.MaxDuration != 0 {
		longest = w.MaxDuration.String()
	}
	body := unclosed(stored{
		head: head{version, state, w.Holder}, Token: w.Token, Duration: w.Duration.String(), Transitions: transitions, Seq: w.Seq, Nonce: nonce, Card: w.Card,
		MaxDuration: longest, Acquired: w.Acquired.UTC().Format(time.RFC3339Nano), Renewed: w.Time.UTC().Format(time.RFC3339Nano),
	})
	if w.Data != "" {
		// JSON's encoder would spend six bytes on each sign of markup.
		body = strconv.AppendQuote(append(body, `,"data":`...), w.Data)
	}
	return append(body, seal(body)...)
}

// unclosed is the JSON of fields without its last brace.
func unclosed[T head | stored](fields T) []byte {
	text, _ := json.Marshal(fields) // Strings and integers always encode.
	return text[:len(text)-1]
}

func seal(body []byte) string {
	return fmt.Sprintf(`%s%08x"}`, sumField, crc32.ChecksumIEEE(body))
}

func sealed(value []byte) bool {
	i := bytes.LastIndex(value, []byte(sumField))
	return i >= 0 && string(value[i:]) == seal(value[:i])
}

// Parse reads the value of a key that exists.
func Parse(value []byte) driver.Record {
	var s stored
	// The token and the durations are believed even where the rest can't be.
	err := json.Unmarshal(value, &s)
	duration, durationErr := time.ParseDuration(s.Duration)
	longest, _ := time.ParseDuration(s.MaxDuration) // zero if missing
	record := driver.Record{Token: s.Token, Duration: max(duration, 0), MaxDuration: max(longest, 0), Rest: fmt.Sprintf("%x", sha256.Sum256(value))}
	if len(bytes.TrimSpace(value)) == 0 {
		record.State = driver.Blanked
		return record
	}
	if err != nil || durationErr != nil || s.Version != version {
		return record
	}

	record.Transitions, record.Data = s.Transitions, s.Data
	// The times are only shown, so an unreadable one is left out.
	record.Acquired, _ = time.Parse(time.RFC3339Nano, s.Acquired)
	record.Renewed, _ = time.Parse(time.RFC3339Nano, s.Renewed)
	switch {
	case s.State == held && s.Holder != "":
		record.State, record.Holder = driver.Held, s.Holder
		if sealed(value) {
			record.Native, record.Seq, record.Card = true, s.Seq, s.Card
		}
	case s.State == released && sealed(value):
		record.State = driver.Released
	default:
		record.State = driver.Blanked
	}
	return record
}

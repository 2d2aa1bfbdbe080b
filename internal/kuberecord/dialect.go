package kuberecord

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// parseDialect reads what it can of a record that isn't client-go's. The clients
// of other languages keep its annotation, but each has its own names and types.
func parseDialect(text []byte) Spec {
	var fields struct {
		HolderIdentity                      string
		LeaseDurationSeconds, LeaseDuration json.RawMessage
		AcquireTime, RenewTime              string
		LeaderTransitions                   int64
	}
	_ = json.Unmarshal(text, &fields) // it skips a field of the wrong type, and reads the rest
	spec := Spec{
		Holder:      fields.HolderIdentity,
		Seconds:     max(dialectSeconds(fields.LeaseDurationSeconds), dialectSeconds(fields.LeaseDuration)),
		Transitions: fields.LeaderTransitions,
		Acquired:    dialectTime(fields.AcquireTime),
		Renewed:     dialectTime(fields.RenewTime),
	}
	// Anything short of client-go's kind of release is waited out. Its text also
	// shows a renewal, whichever field has it.
	if !emptyHolder(text) || spec.Seconds != 1 {
		spec.Garbage = strconv.Quote(string(text))
	}
	return spec
}

// emptyHolder tells an empty string from a holder that is missing or of another type.
func emptyHolder(text []byte) bool {
	var fields struct{ HolderIdentity *string }
	return json.Unmarshal(text, &fields) == nil && fields.HolderIdentity != nil && *fields.HolderIdentity == ""
}

// isoDuration is how Java prints a Duration, such as PT1M30S.
var isoDuration = regexp.MustCompile(`^PT(\d+H)?(\d+M)?([\d.]+S)?$`)

// dialectSeconds reads seconds, in quotes or not, or a duration with units. It
// rounds up, and returns 0 for anything else.
func dialectSeconds(value json.RawMessage) int64 {
	text := strings.Trim(string(value), `"`)
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		duration, _ := time.ParseDuration(strings.ToLower(isoDuration.ReplaceAllString(text, "$1$2$3")))
		seconds = duration.Seconds()
	}
	if seconds > 0 {
		return int64(math.Ceil(min(seconds, math.MaxInt32)))
	}
	return 0
}

// dialectTime returns zero for an unknown layout. Python's has no zone, and is taken as UTC.
func dialectTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "20060102T150405Z0700", time.DateTime} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}

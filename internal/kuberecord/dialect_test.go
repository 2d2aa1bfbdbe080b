package kuberecord

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/leasehold/leasehold/election/driver"
)

func readAnnotation(t *testing.T, text string) driver.Record {
	return parse(t, ConfigMap, stored(ConfigMap, text, "-")).Record()
}

func TestOtherClientsDialectsAreBelieved(t *testing.T) {
	at := time.Date(2027, 1, 1, 8, 0, 0, 0, time.UTC)
	for client, c := range map[string]struct {
		fields  string
		renewed time.Time
	}{
		"Java":                   {`"leaseDurationSeconds":60,"renewTime":"20270101T080000.000Z","leaderTransitions":3`, at},
		"Java, with a zone":      {`"leaseDurationSeconds":60,"renewTime":"20270101T090000.000+0100","ownerReference":{"kind":"Pod"}`, at},
		"fabric8":                {`"leaseDuration":60.000000000,"renewTime":"2027-01-01T08:00:00.000000Z"`, at},
		"fabric8, ISO 8601":      {`"leaseDuration":"PT1M","renewTime":"2027-01-01T08:00:00Z"`, at},
		"fabric8, a fraction":    {`"leaseDuration":"PT59.5S","renewTime":"2027-01-01T08:00:00Z"`, at},
		"Python":                 {`"leaseDurationSeconds": "60", "renewTime": "2027-01-01 08:00:00.000000"`, at},
		"Python, a float":        {`"leaseDurationSeconds": "60.0", "renewTime": "2027-01-01 08:00:00"`, at},
		"C#":                     {`"leaseDurationSeconds":60,"renewTime":"2027-01-01T08:00:00.0000000Z"`, at},
		"a time of another type": {`"renewTime":20270101,"leaderTransitions":"x","leaseDurationSeconds":60`, time.Time{}},
		"a time by another name": {`"leaseDurationSeconds":60,"heartbeat":"2027"`, time.Time{}},
	} {
		text := `{"holderIdentity":"old-0",` + c.fields + `}`
		record := readAnnotation(t, text)
		assert.Equal(t, driver.Held, record.State, client)
		assert.Equal(t, "old-0", record.Holder, client)
		assert.Equal(t, time.Minute, record.Duration, client)
		assert.Equal(t, c.renewed, record.Renewed, client)
		renewed := readAnnotation(t, strings.Replace(text, "2027", "2028", 1))
		assert.False(t, record.Equal(&renewed), "%s: a renewal must be a change", client)
	}
}

func TestDialectWithoutAHolderIsFreeOnlyAfterARelease(t *testing.T) {
	for text, want := range map[string]driver.Record{
		`{"holderIdentity":"","leaseDuration":"PT1S"}`:       {State: driver.Released, Duration: time.Second},
		`{"holderIdentity":"","leaseDuration":60}`:           {State: driver.Garbled, Duration: time.Minute},
		`{"leaseDurationSeconds":60,"leaderTransitions":3}`:  {State: driver.Garbled, Duration: time.Minute},
		`{"holderIdentity":7,"leaseDurationSeconds":1}`:      {State: driver.Garbled, Duration: time.Second},
		`{"holderIdentity":"","leaseDuration":1e40}`:         {State: driver.Garbled, Duration: math.MaxInt32 * time.Second},
		`{"holderIdentity":"","leaseDurationSeconds":"NaN"}`: {State: driver.Garbled},
	} {
		record := readAnnotation(t, text)
		assert.Equal(t, want, driver.Record{State: record.State, Duration: record.Duration}, text)
	}
}

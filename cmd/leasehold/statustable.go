package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	humanize "k8s.io/apimachinery/pkg/util/duration"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/census"
	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/address"
	"github.com/leasehold/leasehold/internal/printable"
)

type statusTable struct {
	Time            time.Time     `json:"time"`
	ObservedSeconds float64       `json:"observedSeconds"`
	Rows            []statusRow   `json:"members"`
	Groups          []statusGroup `json:"groups,omitempty"`
	Warning         string        `json:"warning,omitempty"`
	Missing         []census.Gap  `json:"missing,omitempty"`
}

type statusRow struct {
	Lock     string    `json:"lock"`
	State    string    `json:"state"`
	Holder   string    `json:"holder,omitempty"`
	Address  string    `json:"address,omitempty"`
	Priority int       `json:"priority,omitempty"`
	Claim    string    `json:"claim,omitempty"`
	Token    uint64    `json:"token,omitempty"`
	Acquired time.Time `json:"acquired,omitzero"`
	// Renewed is by the holder's clock, as Acquired is, and LastRenewal by ours.
	Renewed         time.Time    `json:"renewed,omitzero"`
	LastRenewal     time.Time    `json:"lastRenewal,omitzero"`
	DurationSeconds float64      `json:"durationSeconds,omitempty"`
	Transitions     int64        `json:"transitions"`
	Renewing        bool         `json:"renewing"`
	Pulse           survey.Pulse `json:"pulse,omitempty"`
	// Problems has the names of doctor's checks, with commas between them.
	Problems string `json:"problems,omitempty"`
	Error    string `json:"error,omitempty"`
}

const unknownState = "unknown"

// A time of acquiring that is further ahead or back than these gives no age.
const (
	maxSkew = time.Hour
	maxAge  = 100 * 365 * 24 * time.Hour
)

func newStatusTable(snapshots []survey.Snapshot, observed time.Duration) statusTable {
	table := emptyStatusTable(observed)
	table.Warning = survey.Split(snapshots...)
	for i := range snapshots {
		table.Rows = append(table.Rows, newStatusRow(&snapshots[i]))
	}
	return table
}

func emptyStatusTable(observed time.Duration) statusTable {
	return statusTable{Time: time.Now(), ObservedSeconds: observed.Round(time.Millisecond).Seconds(), Rows: []statusRow{}}
}

func newStatusRow(s *survey.Snapshot) statusRow {
	row := statusRow{Lock: s.Lock, State: s.State.String(), Transitions: s.Transitions, Pulse: s.Pulse}
	row.Renewing = row.Pulse == survey.Renewing
	if s.State == driver.Held {
		row.Holder, row.Claim, row.DurationSeconds = printable.Short(s.Identity()), printable.Short(s.ClaimID()), s.Duration.Seconds()
		row.Acquired, row.Renewed, row.LastRenewal = printable.Time(s.Acquired), printable.Time(s.Renewed), s.LastRenewal.Round(time.Millisecond)
		row.Address, row.Priority = address.Clean(s.Card.Address), s.Card.Priority
	}
	// Beside another library's holder, the stored token is an earlier term's.
	if s.State != driver.Held || s.Native {
		row.Token = s.Token
	}
	if s.Err != nil {
		row.State, row.Error = unknownState, printable.Short(s.Err.Error())
	}
	return row
}

// sameNews ignores renewals, and the wording of errors, which changes from try to try.
func sameNews(a, b statusRow) bool {
	a.Error, a.Renewed, a.LastRenewal = b.Error, b.Renewed, b.LastRenewal
	return a == b
}

var pulseTexts = map[survey.Pulse]string{survey.Renewing: "yes", survey.ForLife: "for life", survey.Shared: "by seat", survey.Unseen: "not seen", survey.Stale: "no, stale", survey.NoHolder: "-"}

// statusColumn is one column of the text. An optional one is left out while it is empty.
type statusColumn struct {
	title    string
	optional bool
	cell     func(statusRow) string
}

func (t statusTable) columns() []statusColumn {
	return []statusColumn{
		{"LOCK", false, func(r statusRow) string { return r.Lock }},
		{"STATE", false, func(r statusRow) string { return r.State }},
		{"HOLDER", false, func(r statusRow) string { return r.Holder }},
		{"TOKEN", false, func(r statusRow) string { return unlessZero(r.Token) }},
		{"AGE", false, func(r statusRow) string { return t.since(r.Acquired) }},
		{"TRANSITIONS", false, func(r statusRow) string {
			if r.State == unknownState || r.State == driver.Absent.String() || r.Pulse == survey.ForLife {
				return ""
			}
			return strconv.FormatInt(r.Transitions, 10)
		}},
		{"RENEWING", false, func(r statusRow) string { return pulseTexts[r.Pulse] }},
		{"ADDRESS", true, func(r statusRow) string { return r.Address }},
		{"PRIORITY", true, func(r statusRow) string { return unlessZero(r.Priority) }},
	}
}

func unlessZero[N int | uint64](n N) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

func (t statusTable) since(then time.Time) string {
	if since := t.Time.Sub(then); -maxSkew < since && since < maxAge {
		return humanize.HumanDuration(max(since, 0))
	}
	return ""
}

func (t statusTable) writeRows(out io.Writer, columns []statusColumn) error {
	columns = slices.DeleteFunc(columns, func(c statusColumn) bool {
		return c.optional && !slices.ContainsFunc(t.Rows, func(r statusRow) bool { return c.cell(r) != "" })
	})
	// The tabwriter writes cell by cell.
	buffered := bufio.NewWriter(out)
	aligned := tabwriter.NewWriter(buffered, 0, 0, 3, ' ', 0)
	line := func(cell func(statusColumn) string) {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = cmp.Or(printable.Text(cell(column)), "-")
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	line(func(c statusColumn) string { return c.title })
	for _, row := range t.Rows {
		line(func(c statusColumn) string { return c.cell(row) })
	}
	return cmp.Or(aligned.Flush(), buffered.Flush())
}

func (t statusTable) write(out io.Writer, footer string) error {
	if err := t.writeRows(out, t.columns()); err != nil {
		return err
	}
	for i := range t.Groups {
		t.Groups[i].write(out)
	}
	if t.Warning != "" {
		fmt.Fprintf(out, "Warning: %s.\n", t.Warning)
	}
	_, err := fmt.Fprintln(out, footer)
	return err
}

func (t statusTable) errors() string {
	var lines strings.Builder
	for _, row := range t.Rows {
		if row.Error != "" {
			fmt.Fprintf(&lines, "Can't read %s: %s\n", row.Lock, printable.Text(row.Error))
		}
	}
	return lines.String()
}

// renewals continues the footer.
func (t statusTable) renewals() string {
	var text strings.Builder
	for _, row := range t.Rows {
		if !row.LastRenewal.IsZero() {
			fmt.Fprintf(&text, "\n%s was last seen to renew %s at %s.", printable.Text(row.Holder), printable.Text(row.Lock), row.LastRenewal.Format(time.TimeOnly))
		}
	}
	return text.String()
}

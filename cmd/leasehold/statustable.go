package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	humanize "k8s.io/apimachinery/pkg/util/duration"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/printable"
)

type statusTable struct {
	Time            time.Time     `json:"time"`
	ObservedSeconds float64       `json:"observedSeconds"`
	Rows            []statusRow   `json:"members"`
	Groups          []statusGroup `json:"groups,omitempty"`
	Warning         string        `json:"warning,omitempty"`
}

type statusRow struct {
	Lock            string       `json:"lock"`
	State           string       `json:"state"`
	Holder          string       `json:"holder,omitempty"`
	Claim           string       `json:"claim,omitempty"`
	Token           uint64       `json:"token,omitempty"`
	Acquired        time.Time    `json:"acquired,omitzero"`
	DurationSeconds float64      `json:"durationSeconds,omitempty"`
	Transitions     int64        `json:"transitions"`
	Renewing        bool         `json:"renewing"`
	Pulse           survey.Pulse `json:"pulse,omitempty"`
	Error           string       `json:"error,omitempty"`
}

const unknownState = "unknown"

// A time of acquiring that is further ahead or back than these gives no age.
const (
	maxSkew = time.Hour
	maxAge  = 100 * 365 * 24 * time.Hour
)

func newStatusTable(snapshots []survey.Snapshot, observed time.Duration) statusTable {
	table := statusTable{Time: time.Now(), ObservedSeconds: observed.Round(time.Millisecond).Seconds()}
	table.Warning = survey.Split(snapshots...)
	for _, s := range snapshots {
		row := statusRow{Lock: s.Lock, State: s.State.String(), Transitions: s.Transitions, Pulse: s.Pulse}
		row.Renewing = row.Pulse == survey.Renewing
		if s.State == driver.Held {
			row.Holder, row.Claim, row.DurationSeconds = printable.Short(s.Identity()), printable.Short(s.ClaimID()), s.Duration.Seconds()
			row.Acquired = printable.Time(s.Acquired)
		}
		// Beside another library's holder, the stored token is an earlier term's.
		if s.State != driver.Held || s.Native {
			row.Token = s.Token
		}
		if s.Err != nil {
			row.State, row.Error = unknownState, printable.Short(s.Err.Error())
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// sameNews ignores the wording of errors, which changes from try to try.
func sameNews(a, b statusRow) bool {
	a.Error, b.Error = "", ""
	return a == b
}

var pulseTexts = map[survey.Pulse]string{survey.Renewing: "yes", survey.ForLife: "for life", survey.Shared: "by seat", survey.Unseen: "not seen", survey.Stale: "no, stale", survey.NoHolder: "-"}

func (t statusTable) write(out io.Writer, footer string) error {
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, "LOCK\tSTATE\tHOLDER\tTOKEN\tAGE\tTRANSITIONS\tRENEWING")
	for _, row := range t.Rows {
		token, age, transitions := "-", "-", "-"
		if row.Token != 0 {
			token = strconv.FormatUint(row.Token, 10)
		}
		if since := t.Time.Sub(row.Acquired); -maxSkew < since && since < maxAge {
			age = humanize.HumanDuration(max(since, 0))
		}
		if row.State != unknownState && row.State != driver.Absent.String() && row.Pulse != survey.ForLife {
			transitions = strconv.FormatInt(row.Transitions, 10)
		}
		fmt.Fprintln(columns, strings.Join([]string{
			printable.Text(row.Lock), row.State, cmp.Or(printable.Text(row.Holder), "-"), token, age, transitions, pulseTexts[row.Pulse],
		}, "\t"))
	}
	if err := columns.Flush(); err != nil {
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

// Package printable makes text from a store fit for a log or a terminal.
package printable

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// limit is far above any real name or message, and far below what a record can hold.
const limit = 1024

// Text returns s as it is, or quoted with escapes if it has anything that a
// terminal might act on. Very long text is cut.
func Text(s string) string {
	s = Short(s)
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

// Short cuts very long text, for a format that does its own escaping.
func Short(s string) string {
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "…"
	}
	return s
}

// Time returns t in UTC, or the zero time if RFC 3339 can't express it.
func Time(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 0 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

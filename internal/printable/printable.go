// Package printable makes text from a store fit for a log or a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// limit is far above any real name or message, and far below what a record can hold.
const limit = 1024

// Text returns s as it is, or quoted with escapes if it has anything that a
// terminal might act on. Very long text is cut.
func Text(s string) string {
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit], "") + "…"
	}
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

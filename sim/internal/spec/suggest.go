package spec

import (
	"fmt"
	"strings"
)

// Unknown reports a word that is none of the known ones, with the nearest.
func Unknown(what, got string, known []string) error {
	const longest, mostListed = 60, 30
	if runes := []rune(got); len(runes) > longest {
		got = string(runes[:longest]) + "…"
	}
	nearest, least := "", 2+len(got)/4
	for _, candidate := range known {
		if d := distance(strings.ToLower(got), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	if nearest != "" {
		return fmt.Errorf("unknown %s %q; did you mean %q?", what, got, nearest)
	}
	return fmt.Errorf("unknown %s %q; use one of: %s", what, got, strings.Join(known[:min(len(known), mostListed)], ", "))
}

// distance counts the letters to add, drop or change to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

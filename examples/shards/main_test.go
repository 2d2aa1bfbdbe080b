package main

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachEventEndsInAnEvenSpread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(&out))
		// What stands just before an event, or at the end, is the result of the event before.
		settled := regexp.MustCompile(`s  (\S+)\n(?:\S|$)`).FindAllStringSubmatch(out.String(), -1)
		want := []string{"a", "ab", "abc", "abcd", "acd", "cd", "acd"}
		require.Len(t, settled, len(want), &out)
		for i, working := range want {
			for _, name := range working {
				assert.Equal(t, count/len(working), strings.Count(settled[i][1], string(name)), &out)
			}
		}
	})
}

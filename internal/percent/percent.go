// Package percent reads and writes shares as people type them, in flags and scenarios.
package percent

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseShare reads "5%", or a fraction such as "0.05".
func ParseShare(text string) (float64, error) {
	share, err := Parse(text)
	if err == nil && (share < 0 || share > 1) {
		return 0, fmt.Errorf("%q is not between 0%% and 100%%; write it like 5%%", text)
	}
	return share, err
}

// Parse is ParseShare without the bounds.
func Parse(text string) (float64, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	number = strings.TrimSpace(number)
	if hasSign {
		number += "e-2"
	}
	value, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		return 0, fmt.Errorf("%q is not a percentage; write it like 5%% or 0.5%%", text)
	case !hasSign && math.Abs(value) >= 1:
		return 0, fmt.Errorf("%q has no unit; write %q", text, number+"%")
	}
	return value, nil
}

// Format writes what Parse reads.
func Format(value float64) string { return strconv.FormatFloat(value*100, 'g', 12, 64) + "%" }

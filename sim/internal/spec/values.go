package spec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/leasehold/leasehold/internal/percent"
	"github.com/leasehold/leasehold/internal/timing"
)

// field binds a key to a variable, for both reading and writing.
type field struct {
	key  string
	read func(*yaml.Node) error
	// write returns nil for a value that may be left out.
	write func() *yaml.Node
}

// scalar makes a field of one word or phrase. An empty one counts as left out.
func scalar[T comparable](key string, target *T, parse func(string) (T, error), format func(T) string) field {
	return field{
		key: key,
		read: func(node *yaml.Node) error {
			text, err := scalarText(node)
			if err == nil {
				*target, err = parse(text)
			}
			return err
		},
		write: func() *yaml.Node {
			if *target == *new(T) {
				return nil
			}
			return word(format(*target))
		},
	}
}

func scalarText(node *yaml.Node) (string, error) {
	if node.Kind != yaml.ScalarNode {
		return "", errors.New("expected a single value, not a list or a mapping")
	}
	return strings.TrimSpace(node.Value), nil
}

// word quotes the few texts that would be read back as nothing.
func word(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if node.ShortTag() == "!!null" {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func duration(key string, target *time.Duration) field {
	return scalar(key, target, parseDuration, FormatDuration)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := timing.ParseDuration(text)
	if err == nil && d > MaxDuration {
		return 0, fmt.Errorf("%s is over the limit of %s; use a shorter time", text, FormatDuration(MaxDuration))
	}
	return d, err
}

func parseSigned(text string) (time.Duration, error) {
	rest, negative := strings.CutPrefix(text, "-")
	d, err := parseDuration(rest)
	if negative {
		d = -d
	}
	return d, err
}

// FormatDuration drops the zeros of "1h0m0s".
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func parseEventShare(text string) (float64, error) {
	share, err := percent.ParseShare(text)
	if err == nil && share == 0 {
		return 0, fmt.Errorf("%s of the requests is none of them; raise it or remove the event", text)
	}
	return share, err
}

func parseRate(text string) (float64, error) {
	rate, err := percent.Parse(text)
	if err == nil && math.Abs(rate) > 0.9 {
		return 0, fmt.Errorf("%q is not between -90%% and 90%%; write it like -5%% for a slow clock", text)
	}
	return rate, err
}

const maxNameLength = 100

func name(key string, target *string) field {
	return scalar(key, target, parseName, verbatim)
}

func parseName(text string) (string, error) {
	switch {
	case utf8.RuneCountInString(text) > maxNameLength:
		return "", fmt.Errorf("it has over %d characters; shorten it", maxNameLength)
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", fmt.Errorf("%q has a control character; remove it", text)
	}
	return text, nil
}

// parseProse makes one line of a text, without what a terminal would act on.
func parseProse(text string) (string, error) {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "), nil
}

func verbatim(text string) string { return text }

func parseReplicas(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxCandidates {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, MaxCandidates)
	}
	return n, nil
}

func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a seed; write a whole number, such as 1", text)
	}
	return seed, nil
}

func boolean(key string, target *bool) field {
	parse := func(text string) (bool, error) {
		i, err := oneOf("value", text, []string{"false", "true", "no", "yes", "off", "on"})
		return i%2 == 1, err
	}
	return scalar(key, target, parse, strconv.FormatBool)
}

// choice makes a field whose value is its position in names.
func choice[T ~uint8](key string, target *T, names ...string) field {
	parse := func(text string) (T, error) {
		i, err := oneOf("value", text, names)
		return T(i), err
	}
	return scalar(key, target, parse, func(value T) string { return names[value] })
}

func oneOf(what, text string, names []string) (int, error) {
	if i := slices.Index(names, strings.ToLower(text)); i >= 0 {
		return i, nil
	}
	return 0, Unknown(what, text, names)
}

func release(key string, target *Release) field {
	return field{
		key: key,
		read: func(node *yaml.Node) error {
			text, err := scalarText(node)
			if err == nil {
				*target, err = ParseRelease(text)
			}
			target.line = node.Line
			return err
		},
		write: func() *yaml.Node {
			if target.Locks == nil {
				return nil
			}
			return word(target.String())
		},
	}
}

// verbs reads a list, or words with commas between them.
func verbs(key string, target *Verbs) field {
	return field{
		key: key,
		read: func(node *yaml.Node) error {
			items := []*yaml.Node{node}
			if node.Kind == yaml.SequenceNode {
				items = node.Content
			}
			for _, item := range items {
				text, err := scalarText(item)
				if err != nil {
					return err
				}
				for verb := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
					i, err := oneOf("verb", verb, verbNames)
					if err != nil {
						return err
					}
					*target |= 1 << i
				}
			}
			if *target == 0 {
				return errors.New("the list is empty; write it like [watch, patch]")
			}
			return nil
		},
		write: func() *yaml.Node {
			if *target == 0 {
				return nil
			}
			list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			for _, verb := range target.Names() {
				list.Content = append(list.Content, word(verb))
			}
			return list
		},
	}
}

// latency reads a constant, or a mapping of two quantiles.
func latency(key string, target *Latency, unwritten Latency) field {
	quantiles := []field{duration("p50", &target.P50), duration("p99", &target.P99)}
	return field{
		key: key,
		read: func(node *yaml.Node) error {
			if node.Kind == yaml.ScalarNode {
				d, err := parseDuration(node.Value)
				*target = Constant(d)
				return err
			}
			if err := readMapping(node, quantiles, "p50", "p99"); err != nil {
				return err
			}
			return target.Check()
		},
		write: func() *yaml.Node {
			switch {
			case *target == unwritten:
				return nil
			case target.P50 == target.P99:
				return word(FormatDuration(target.P50))
			}
			return writeMapping(quantiles, yaml.FlowStyle)
		},
	}
}

// Check refuses quantiles that no log-normal distribution has.
func (l Latency) Check() error {
	switch {
	case l.P99 < l.P50:
		return fmt.Errorf("p99 (%s) is below p50 (%s); raise it or swap the two", l.P99, l.P50)
	case l.P50 <= 0 && l.P99 != 0:
		return fmt.Errorf("p50 (%s) must be above zero unless p99 (%s) is zero too; write it like 5ms", l.P50, l.P99)
	case l.P99 > MaxDuration:
		return fmt.Errorf("p99 (%s) is over the limit of %s; lower it", l.P99, FormatDuration(MaxDuration))
	}
	return nil
}
